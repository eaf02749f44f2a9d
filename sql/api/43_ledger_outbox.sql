-- Stable, so that an index can use it. It is the same for a whole statement.
CREATE FUNCTION topic_horizon(topic text)
RETURNS bigint LANGUAGE c STABLE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION topic_horizon IS
    'the id up to which the caller sees every row that will ever commit';

CREATE FUNCTION cursor_ack(topic text, cursor text, id bigint)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cursor_ack_id';
COMMENT ON FUNCTION cursor_ack(text, text, bigint) IS 'acknowledge all rows up to an id';

CREATE FUNCTION cursor_seek(topic text, cursor text, id bigint)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cursor_seek_id';
COMMENT ON FUNCTION cursor_seek(text, text, bigint) IS
    'move a cursor either way, so that it reads on after this id';

CREATE FUNCTION cursor_position(topic text, cursor text)
RETURNS bigint LANGUAGE c STABLE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION cursor_position IS 'the last id that a cursor has acknowledged';

CREATE FUNCTION reclaim.id_trigger()
RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'reclaim_id_trigger';
COMMENT ON FUNCTION reclaim.id_trigger IS
    'internal: refuse a row whose id a consumer may have passed';
