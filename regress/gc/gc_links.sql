\i regress/lib/setup.sql
\pset tuples_only on
\pset format unaligned
SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
SELECT gc_create('c', 'files');
CREATE VIEW files AS SELECT string_agg(f, ' ') FROM test.files('files') f;
CREATE TABLE doc (file text PRIMARY KEY);
SELECT gc_track('c', 'doc', 'file');

-- Row -> a -> b -> c -> b, and an alias -> d -> c
CALL test.write_files('files', '{a,b,c,d}');
INSERT INTO doc VALUES ('a'), ('b');
SELECT gc_link('c', 'a', '{b}'), gc_link('c', 'b', '{c}'), gc_link('c', 'c', '{b,c}'), gc_link('c', 'd', '{c}');
SELECT gc_alias('c', 'latest', 'd');
DELETE FROM doc WHERE file = 'b';
CALL reclaim_run();
SELECT key, hold, holder, detail FROM reclaim_explain('files');
SELECT * FROM gc_references('c', 'c') ORDER BY source;
DELETE FROM doc;
CALL reclaim_run();
TABLE files;

-- Rescuing the start of a chain saves all of it, as does a pin.
SELECT gc_unalias('c', 'latest');
SELECT key FROM gc_reclaim(dry_run => true) ORDER BY 1;
SELECT key FROM gc_reclaim() ORDER BY 1;
INSERT INTO doc VALUES ('d');
CALL reclaim_purge();
CALL reclaim_run();
SELECT count(*) FROM reclaim.objects;
SELECT reclaim_pin('files', 'd');
DELETE FROM doc;
CALL reclaim_run();
SELECT key, hold, holder FROM reclaim_explain('files') ORDER BY 1, 3;
SELECT reclaim_unpin('files', 'd');
CALL reclaim_run();
TABLE files;
SELECT count(*) FROM reclaim.links;
SELECT gc_link('c', 'a', '{x}');

-- A source that was never condemned holds, until it is unlinked.
CALL test.write_files('files', '{source,target,old,new}');
SELECT gc_link('c', 'source', '{target}'), gc_expect('c', '{target}', '0');
SELECT gc_alias('c', 'latest', 'old');
SELECT gc_alias('c', 'latest', 'new');
CALL reclaim_run();
SELECT key, hold, holder, detail FROM reclaim_explain('files');
SELECT gc_unlink('c', 'source', '{target}');
SELECT gc_unalias('c', 'latest');
SELECT gc_unalias('c', 'latest');
CALL reclaim_run();
TABLE files;

-- A cycle that is longer than a batch goes together, or not at all.
SELECT count(gc_link('c', 'k' || n, ARRAY['k' || (n + 1) % 9000])) FROM generate_series(0, 8999) n;
INSERT INTO doc VALUES ('k0');
SELECT detail FROM reclaim_explain('files', 'k8999');
SELECT reclaim_pin('files', 'k8500');
DELETE FROM doc;
SELECT count(*) FROM gc_reclaim();
CALL reclaim_purge();
SELECT reclaim_unpin('files', 'k8500');
CALL reclaim_purge();

-- Sessions
CALL test.write_files('files', '{s1,s2,s3,kept,abandoned}');
SELECT gc_session_open('c') AS s \gset
SELECT gc_session_hold(:s, '{s1,s2,s2,s3}'), gc_session_hold(:s, '{s1}');
SELECT purpose, ttl, keys FROM reclaim.sessions;
SELECT gc_session_release(:s, '{s1,source}');
SELECT expires_at AS before FROM reclaim.sessions \gset
SELECT gc_session_renew(:s);
SELECT expires_at > :'before' FROM reclaim.sessions;
CALL reclaim_run();
SELECT key, hold, holder = :'s' FROM reclaim_explain('files');
INSERT INTO doc VALUES ('s3');
SELECT gc_session_close(:s);
SELECT gc_session_hold(:s, '{s1}');
CALL reclaim_run();
SELECT gc_session_renew(:s);
SELECT gc_session_close(:s);

-- Of two announced uploads, the one whose row committed stays.
SELECT gc_expect('c', '{kept,abandoned}');
INSERT INTO doc VALUES ('kept');
CALL reclaim_run();
UPDATE reclaim.gc_session SET expires_at = now();
SELECT key FROM gc_reclaim(dry_run => true);
CALL reclaim_run();
TABLE files;
SELECT count(*) FROM reclaim.sessions;

\set VERBOSITY terse
SELECT gc_session_open('c', '-1 hour');
SELECT gc_session_hold(NULL, '{a}');
SELECT gc_expect('c', '{../x}');
SELECT gc_expect('c', '{a,NULL}');
SELECT gc_alias('c', '', 'kept');
SELECT gc_link('c', 'kept', NULL);
SELECT gc_references('c', '/etc/passwd');
\i regress/lib/teardown.sql
