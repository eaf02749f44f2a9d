CREATE FUNCTION reclaim.begin_update()
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'reclaim_begin_update';
SELECT reclaim.begin_update();
DROP FUNCTION reclaim.begin_update();
