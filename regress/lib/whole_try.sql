CREATE SCHEMA test;
GRANT USAGE ON SCHEMA test TO PUBLIC;

-- Runs a statement and then "aftermath", and undoes both.  Returns "ok", or the
-- SQLSTATE and the message; an error in the aftermath starts with "then".
CREATE FUNCTION test.try(statement text, aftermath text = '') RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    outcome text := '';
BEGIN
    EXECUTE statement;
    outcome := 'then ';
    IF pg_catalog.pg_current_xact_id_if_assigned() IS NOT NULL THEN
        EXECUTE aftermath;
    END IF;
    RAISE SQLSTATE 'UNDO0';
EXCEPTION
    WHEN SQLSTATE 'UNDO0' THEN RETURN 'ok';
    WHEN OTHERS THEN RETURN outcome || SQLSTATE || ' ' || translate(left(SQLERRM, 200), E'\n', ' ');
END $$;
