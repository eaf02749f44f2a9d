CREATE FUNCTION reclaim.check_tables()
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'reclaim_check_tables';
SELECT reclaim.check_tables();
DROP FUNCTION reclaim.check_tables();
