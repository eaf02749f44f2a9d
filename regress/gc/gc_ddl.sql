\i regress/lib/setup.sql
\pset tuples_only on
\pset format unaligned
CREATE ROLE regress_gc_owner;
CREATE ROLE regress_gc_writer;
SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '0', owner => 'regress_gc_owner');
SELECT gc_create('c', 'files');
CREATE VIEW files AS SELECT string_agg(f, ' ') FROM test.files('files') f;
CALL test.write_files('files', '{a,b,c,d,e,f,g,h,i,j,k,l,m}');

-- The owner must be able to read; a writer needs no right of ours.
CREATE TABLE doc (id int, file text UNIQUE);
SELECT gc_track('c', 'doc', 'file');
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO regress_gc_owner;
GRANT SELECT ON doc TO regress_gc_owner;
GRANT ALL ON doc TO regress_gc_writer;
SELECT gc_track('c', 'doc', 'file');
SET ROLE regress_gc_writer;
INSERT INTO doc VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd');
DELETE FROM doc WHERE file = 'a';
SELECT count(*) FROM reclaim.tracked;
SELECT gc_expect('c', '{a}');
SET ROLE regress_gc_owner;
SELECT gc_track('c', 'doc', 'id');
RESET ROLE;

-- In doubt, keep: no SELECT, row security, a disabled trigger
SELECT key FROM gc_reclaim();
REVOKE SELECT ON doc FROM regress_gc_owner;
CALL reclaim_purge();
SELECT key, hold, detail FROM reclaim_explain('files');
GRANT SELECT ON doc TO regress_gc_owner;
ALTER TABLE doc ENABLE ROW LEVEL SECURITY;
CALL reclaim_purge();
ALTER TABLE doc DISABLE ROW LEVEL SECURITY;
ALTER TABLE doc DISABLE TRIGGER USER;
INSERT INTO doc VALUES (1, 'a');
ALTER TABLE doc ENABLE TRIGGER USER;
CALL reclaim_run();
SELECT suspension FROM reclaim.status;
SELECT * FROM gc_reclaim('c');

-- Repaired, the last look finds the row that no trigger saw.
SELECT gc_track('c', 'doc', 'file');
CALL reclaim_run();
SELECT count(*) FROM reclaim.objects;

-- Renames and a change of type are followed.
CREATE FUNCTION same(text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN $1; END';
SELECT gc_track('c', 'doc', 'same(file)');
CREATE SCHEMA moved;
GRANT USAGE ON SCHEMA moved TO PUBLIC;
ALTER TABLE doc RENAME file TO "Path";
ALTER TABLE doc ADD file text;
ALTER FUNCTION same RENAME TO identical;
ALTER FUNCTION identical SET SCHEMA moved;
ALTER TABLE doc RENAME TO paper;
ALTER TABLE paper ALTER "Path" TYPE varchar(100);
SELECT tbl, source, problem FROM reclaim.tracked ORDER BY 2;
SELECT gc_untrack('c', 'paper', 'moved.identical("Path")');
DELETE FROM paper WHERE id = 1;
CALL reclaim_run();

-- A migration copies the table, swaps the names and drops the old one.
CREATE TABLE copy (LIKE paper INCLUDING ALL);
INSERT INTO copy TABLE paper;
DELETE FROM paper WHERE id = 2;
ALTER TABLE paper RENAME TO old;
ALTER TABLE copy RENAME TO paper;
DROP TABLE old;
CALL reclaim_run();
SELECT key, hold, holder, detail FROM reclaim_explain('files');
SELECT * FROM gc_sweep_orphans('c');
SELECT gc_track('c', 'paper', 'Path');
SELECT gc_untrack('c', 'old');
CALL reclaim_run();

-- A dropped column suspends it too, though another takes its name.
DELETE FROM paper WHERE id = 2;
ALTER TABLE paper DROP "Path", ADD "Path" text;
INSERT INTO paper (id) VALUES (5);
CALL reclaim_run();
SELECT tbl, source, problem FROM reclaim.tracked;
SELECT gc_untrack('c', 'paper'::regclass, 'Path');
CALL reclaim_run();
TABLE files;

-- Partitions, with their columns in any order, and inheritance children
CREATE TABLE event (day int, file text) PARTITION BY RANGE (day);
CREATE INDEX ON event (file);
CREATE TABLE event1 PARTITION OF event FOR VALUES FROM (1) TO (2);
SELECT gc_track('c', 'event', 'file');
CREATE TABLE event2 PARTITION OF event FOR VALUES FROM (2) TO (3);
CREATE TABLE event3 (file text, day int);
INSERT INTO event3 VALUES ('h', 3), ('i', 3);
ALTER TABLE event ATTACH PARTITION event3 FOR VALUES FROM (3) TO (4);
INSERT INTO event VALUES (1, 'e'), (1, 'f'), (2, 'g'), (1, 'j');
UPDATE event SET day = 3 WHERE file = 'f';
DELETE FROM event3 WHERE file = 'h';
TRUNCATE event2;
DELETE FROM event1 WHERE file = 'e';
CALL reclaim_run();
TABLE files;

-- A partition that leaves suspends nothing, and no longer queues.
ALTER TABLE event DETACH PARTITION event1;
TRUNCATE event1;
DROP TABLE event2;
CALL reclaim_run();
SELECT tbl, source, problem FROM reclaim.tracked;

CREATE TABLE base (file text UNIQUE);
SELECT gc_track('c', 'base', 'file');
CREATE TABLE child () INHERITS (base);
INSERT INTO child VALUES ('k'), ('l');
INSERT INTO base VALUES ('l');
DELETE FROM ONLY base;
DELETE FROM child WHERE file = 'k';
CALL reclaim_run();
TABLE files;

-- No row may come to name a key that is deleting, as after a crash in the purge.
CALL test.write_files('files', '{locked/x}');
CALL test.shell('chmod 555 files/locked');
SELECT gc_expect('c', '{locked/x}', '0');
CALL reclaim_run();
UPDATE reclaim.object SET state = 'deleting' WHERE key = 'locked/x';
UPDATE reclaim.store_state SET deleting_through = now();
INSERT INTO base VALUES ('locked/x');
SELECT gc_expect('c', '{locked/x}');
INSERT INTO event1 VALUES (1, 'locked/x');
ALTER TABLE event ATTACH PARTITION event1 FOR VALUES FROM (1) TO (2);
ALTER TABLE base ALTER file TYPE text USING 'locked/x';

DROP OWNED BY regress_gc_owner, regress_gc_writer;
DROP ROLE regress_gc_owner, regress_gc_writer;
\i regress/lib/teardown.sql
