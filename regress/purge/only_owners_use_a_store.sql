-- Members of a store's owner may use it, pg_monitor may look, and nobody else may.
\i regress/lib/setup.sql
\i regress/lib/brief.sql

CREATE ROLE regress_owner;
CREATE ROLE regress_member IN ROLE regress_owner;
CREATE ROLE regress_stranger;
CREATE ROLE regress_monitor IN ROLE pg_monitor;
CREATE ROLE regress_admin IN ROLE pg_write_server_files;
CALL test.garbage('files', '{1,2}');
SELECT reclaim_alter('files', 'owner', 'regress_owner');

CREATE VIEW seen AS
SELECT (SELECT count(*) FROM reclaim.stores) AS stores, (SELECT count(*) FROM reclaim.datasets) AS datasets,
       (SELECT count(*) FROM reclaim.objects) AS objects, (SELECT count(*) FROM reclaim.history) AS history,
       (SELECT count(*) FROM reclaim.holds) AS holds, (SELECT count(*) FROM reclaim.status) AS status,
       (SELECT count(*) FROM reclaim.pins) AS pins, (SELECT count(*) FROM reclaim.journal_segments) AS segments;
CREATE VIEW refusals AS
SELECT left(test.refusal(call), 5), count(*) FROM unnest(ARRAY[
    $$journal_create('k', 'files')$$, $$journal_report('files', '3', 0)$$, $$journal_add('files', '3', 1)$$,
    $$journal_seal('files')$$, $$journal_reclaim('files')$$, $$reclaim_explain('files')$$, $$reclaim_map('files')$$,
    $$reclaim_pin('files', '2')$$, $$reclaim_unpin('files', '2')$$, $$reclaim_suspend('files')$$,
    $$reclaim_resume('files')$$, $$reclaim_alter('files', 'grace', '0')$$, $$reclaim_alter('files', 'x', '0')$$,
    $$reclaim_forget('files')$$, $$reclaim_store_create('new', 'directory', test.path())$$]) AS call
GROUP BY 1;
GRANT SELECT ON seen, refusals TO PUBLIC;

SET ROLE regress_member;
SELECT reclaim_pin('files', '2');
CALL reclaim_run();
TABLE seen;
SELECT test.refusal($$reclaim_alter('files', 'owner', 'regress_stranger')$$) LIKE '42501:%';

SET ROLE regress_monitor;
TABLE seen;
TABLE refusals;

SET ROLE regress_stranger;
TABLE seen;
TABLE refusals;
SELECT count(*) FROM generate_series(1, 10) AS id, reclaim.store_holds(id);
SELECT relname FROM pg_class
WHERE relnamespace = 'reclaim'::regnamespace AND relkind = 'r'
  AND has_table_privilege(oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE');

-- A call without a name covers only the caller's own.
SET ROLE regress_member;
SELECT reclaim_unpin('files', '2'), journal_report('files', '3', 0);
SET ROLE regress_stranger;
SELECT count(*) FROM journal_reclaim();
CALL reclaim_run();
CALL reclaim_purge('files');

-- pg_write_server_files may create a store, but not for a role that it is not in.
SET ROLE regress_admin;
SELECT test.refusal($$reclaim_store_create('new', 'directory', test.folder('new'), owner => 'regress_owner')$$) LIKE '42501:%';
SELECT reclaim_store_create('new', 'directory', test.folder('new'));
SELECT store, owner FROM reclaim.stores;

-- Nothing on the caller's search_path stands in for the catalog's.
RESET ROLE;
CREATE SCHEMA shadow;
GRANT USAGE ON SCHEMA shadow TO PUBLIC;
CREATE FUNCTION shadow.called() RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN RAISE 'shadow called'; END $$;
CREATE FUNCTION shadow.equal(text, text) RETURNS boolean RETURN shadow.called();
CREATE FUNCTION shadow.equal(int, int) RETURNS boolean RETURN shadow.called();
CREATE FUNCTION shadow.clock_timestamp() RETURNS timestamptz RETURN CASE WHEN shadow.called() THEN now() END;
CREATE OPERATOR shadow.= (FUNCTION = shadow.equal, LEFTARG = text, RIGHTARG = text);
CREATE OPERATOR shadow.= (FUNCTION = shadow.equal, LEFTARG = int, RIGHTARG = int);
\connect
SET ROLE regress_member;
CREATE TEMP TABLE text ();
SET search_path = shadow, pg_temp, pg_catalog;
SELECT public.reclaim_pin('files', '2'), public.reclaim_unpin('files', '2');
SELECT key, hold FROM public.reclaim_explain('files');
CALL public.reclaim_run();
TABLE public.seen;

RESET search_path;
DROP TABLE pg_temp.text;
RESET ROLE;
DROP ROLE regress_owner, regress_member, regress_stranger, regress_monitor, regress_admin;

\i regress/lib/teardown.sql
