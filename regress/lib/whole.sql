-- Every rule and every kind of store in mid-flight: see ReclaimTest::Whole,
-- which writes the files.  A key's name says what is to become of it.
CREATE ROLE regress_owner LOGIN;
CREATE SCHEMA app AUTHORIZATION regress_owner;
SELECT reclaim_store_create(name, 'directory', :'root' || '/' || name, '0', owner => 'regress_owner')
FROM unnest('{files,archive,uploads}'::text[]) name;
SET ROLE regress_owner;

-- What the purge has started on: it fails to delete from "stuck/".
SELECT journal_create('journal', 'files');
SELECT journal_append('journal', 'history', '{add,delete}', '{0,0}');
SELECT journal_append('journal', 'stuck/deleting', '{add,delete}', '{0,0}');
SELECT journal_seal('journal');

SELECT gc_create('collection', 'uploads');
CREATE TABLE app.photo (id int PRIMARY KEY, file text, meta jsonb);
SELECT gc_track('collection', 'app.photo', 'file');
SELECT gc_track('collection', 'app.photo', $$meta ->> 'cover'$$);
INSERT INTO app.photo VALUES (1, 'stuck/deleting');
DELETE FROM app.photo;

SELECT reclaim_store_create('nas', 'external', 'a filer', '0');
SELECT journal_create('remote', 'nas');
SELECT journal_report('remote', key, 0) FROM unnest('{claimed,unclaimed}'::text[]) key;
CALL reclaim_run();
SELECT count(*) FROM reclaim_claim('nas', 1, '1 day');

-- Only a crash would leave the collection's key marked.
RESET ROLE;
UPDATE reclaim.object SET state = 'deleting' WHERE key = 'stuck/deleting';
UPDATE reclaim.store_state SET deleting_through = now();
SET ROLE regress_owner;

-- Journals
SELECT journal_append('journal', 'journal/condemned', '{add,add}', '{1,2}');
SELECT journal_append('journal', 'journal/pinned', '{add,delete}', '{9,9}');
SELECT journal_append('journal', 'journal/later', '{delete,delete,add}', '{1,2,3}');
SELECT journal_append('journal', 'journal/kept', '{add,add}', '{4,5}', txs => '{NULL,7}');
SELECT reclaim_pin('files', 'journal/pinned');
SELECT count(*) FROM journal_reclaim();

-- Wals, with a flush in progress
SELECT wal_create('wal', 'files');
SELECT wal_append('wal', 'wal/condemned', 'a', '{cf}', 1);
SELECT wal_flushed('wal', 'a', 1);
SELECT wal_append('wal', 'wal/later', 'flushing', '{cf}', 2);
SELECT wal_append('wal', 'wal/kept', 'a', '{cf}', 3);
SELECT wal_roll('wal', 'wal/open');
SELECT wal_flush_start('wal', 'flushing');
SELECT wal_retain('wal', 'standby', 3);
SELECT wal_create('postgres_wal', 'archive', format => 'postgres', segment_size => '16MB');
SELECT wal_retain_lsn('postgres_wal', 'standby', '0/2000000');
SELECT count(*) FROM wal_reclaim();

-- Ledgers 1 to 3 are files, 4 to 6 are in entry logs, and 7 has no topic.
SELECT topic_create('topic', 'files', cursors => '{reader}');
SELECT ledger_close(ledger_create('{local}', 1, 1, 'topic', key), 9, 10)
FROM unnest('{topic/condemned,topic/later}'::text[]) key;
SELECT ledger_create('{local}', 1, 1, 'topic', 'topic/open', password => 'sesame');
SELECT cursor_ack('topic', 'reader', 1, 9), cursor_ack('topic', 'reader', 2, 5, false);

SELECT bookie_create('bookie', 'files');
SELECT topic_create('storeless_topic', cursors => '{reader}');
SELECT bookie_report('bookie', key,
                     jsonb_build_object(ledger_create('{bookie}', 1, 1, 'storeless_topic'), 10)),
       ledger_close(n + 3, 9, 10)
FROM unnest('{bookie/condemned,bookie/later,bookie/kept}'::text[]) WITH ORDINALITY k (key, n);
SELECT cursor_ack('storeless_topic', 'reader', 4, 9);
SELECT ledger_create('{bookie}', 1, 1);

CREATE TABLE app.event (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE app.event_condemned PARTITION OF app.event FOR VALUES FROM (1) TO (11);
CREATE TABLE app.event_later PARTITION OF app.event FOR VALUES FROM (11) TO (21);
CREATE TABLE app.event_kept PARTITION OF app.event FOR VALUES FROM (21) TO (31);
SELECT reclaim_store_create('outbox', 'partitions', 'app.event', '1 day');
SELECT topic_create('events', 'outbox', cursors => '{reader}');
INSERT INTO app.event SELECT FROM generate_series(1, 25);
SELECT topic_horizon('events');
SELECT cursor_ack('events', 'reader', 10);
CALL reclaim_run('outbox');
SELECT reclaim_alter('outbox', 'grace', '0');
SELECT count(*) FROM topic_reclaim();
SELECT count(*) FROM bookie_reclaim();

-- Collections
INSERT INTO app.photo VALUES (1, 'kept', '{"cover": "cover"}'), (2, 'condemned', NULL), (3, 'queued', NULL);
SELECT gc_link('collection', 'kept', '{linked}'), gc_link('collection', 'later', '{linked_later}');
SELECT gc_alias('collection', 'logo', 'aliased');
SELECT gc_session_hold(gc_session_open('collection', '1 day'), '{later}');
SELECT gc_expect('collection', '{expected}');
DELETE FROM app.photo WHERE id = 2;

SELECT reclaim_store_create('blobs', 'large_object', grace => '0');
SELECT gc_create('documents', 'blobs');
CREATE TABLE app.document (body oid PRIMARY KEY);
SELECT gc_track('documents', 'app.document', 'body');
INSERT INTO app.document SELECT lo_from_bytea(n, 'text') FROM generate_series(900001, 900003) n;
DELETE FROM app.document WHERE body = 900001;

SELECT gc_create('storeless_collection');
CREATE TABLE app.favourite (file text PRIMARY KEY);
SELECT gc_track('storeless_collection', 'app.favourite', 'file');

SELECT count(*) FROM gc_reclaim();
DELETE FROM app.photo WHERE id = 3;

-- What the first release did not have
SELECT to_regproc('gc_keep') IS NOT NULL AS has_search \gset
\if :has_search
RESET ROLE;
CREATE SCHEMA site AUTHORIZATION regress_owner;
SET ROLE regress_owner;
CREATE TABLE site.audit (what text);
CREATE TABLE site.post (body text, folder text);
SELECT gc_keep('collection', '{static/**}'), gc_ignore('collection', 'site.audit');
SELECT gc_track_matching('collection', 'site.post%', 'body', urls => '{/media/}');
SELECT gc_track('collection', 'site.post', 'folder', prefix => true);
\endif

-- Keyspaces.  Merge 1 is of files, and merge 2 of partitions.
CREATE FUNCTION app.hook(event text, merge bigint) RETURNS void LANGUAGE plpgsql AS 'BEGIN END';
SELECT keyspace_create('keyspace', 'files', hook => 'app.hook(text, bigint)');
SELECT region_create('keyspace', r, r::bytea, chr(ascii(r) + 1)::bytea),
       region_add_file('keyspace', r, 'cf', 'region/' || r, 10)
FROM unnest('{a,b,c,d}'::text[]) r;
SELECT region_add_file('keyspace', 'd', 'cf', 'region/condemned', 10);
SELECT region_compacted('keyspace', 'd', 'cf', '{region/condemned}', 'region/compacted', 10);
SELECT count(*) FROM region_reclaim();
SELECT region_merge('keyspace', 'c', 'd', merged => 'cd', manual => true);
SELECT region_merge_step(1) FROM generate_series(1, 2);

CREATE TABLE app.reading (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE app.a PARTITION OF app.reading FOR VALUES FROM (0) TO (10);
CREATE TABLE app.b PARTITION OF app.reading FOR VALUES FROM (10) TO (20);
CREATE TABLE app.c PARTITION OF app.reading FOR VALUES FROM (20) TO (30);
CREATE TABLE app.d PARTITION OF app.reading FOR VALUES FROM (30) TO (40);
CREATE TABLE app.rest PARTITION OF app.reading DEFAULT;
INSERT INTO app.reading SELECT generate_series(0, 44, 2);
SELECT reclaim_store_create('readings', 'partitions', 'app.reading', '0');
SELECT keyspace_create('ranges', 'readings');
SELECT region_merge('ranges', 'app.c', 'app.d', merged => 'cd', manual => true);
SELECT 'SELECT region_merge_step(2)' FROM generate_series(1, 6) \gexec
INSERT INTO app.reading VALUES (21);
DELETE FROM app.reading WHERE id = 30;
