-- A segment goes when its records are deleted and its deletes hide nothing kept.
\i regress/lib/setup.sql
\i regress/lib/brief.sql

SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
SELECT journal_create('j', 'files');
CALL test.write_files('files', '{1,2,3,4,5,6,7,8}');

-- 1 has a live record, and 2 hides a record of 1.
SELECT journal_append('j', '1', '{add,ADD}', '{1,2}', '{100,20}');
SELECT journal_delete('j', '2', 1, 5);
SELECT journal_update('j', '3', 2, 30);
SELECT segment, sealed, records, positives, bytes, live_bytes FROM reclaim.journal_segments ORDER BY place;
SELECT * FROM journal_reclaim();

-- A delete counts once its segment is sealed.  It cancels the update too.
SELECT journal_delete('j', '4', 2);
SELECT sum(live_bytes) FROM reclaim.journal_segments;
SELECT * FROM journal_reclaim();
SELECT journal_seal('j'), journal_seal('j');

-- A dry run changes nothing, and a condemnation deletes nothing.
SELECT * FROM journal_reclaim('j', dry_run => true);
SELECT DISTINCT state FROM reclaim.objects;
SELECT * FROM journal_reclaim('j') ORDER BY key;
SELECT * FROM journal_reclaim('j');
SELECT array(SELECT test.files('files'));
CALL reclaim_purge();
SELECT array(SELECT test.files('files'));

-- A put adds or replaces, and a deleted id can be used again.
SELECT journal_append('j', '5', '{put,add}', '{7,1}');
SELECT journal_append('j', '6', '{Put,delete,add}', '{7,1,1}');
-- 7 needs only itself, so it goes while the older 6 stays.
SELECT journal_append('j', '7', '{add,update,delete}', '{9,9,9}');
-- The open segment stays, though nothing in it is live.
SELECT journal_append('j', '8', '{add,delete}', '{9,9}');
CALL reclaim_run();
SELECT array(SELECT test.files('files'));

-- Any key, and any id
SELECT journal_create('ジャーナル "2"', 'files');
CREATE TABLE odd (key, id) AS VALUES
    ('a b/it''s "x"', -9223372036854775808), ('журнал/日誌.log', 9223372036854775807),
    ('%s $1 \ ;--', -1), ('..x', 0);
SELECT array_agg(key) AS keys FROM odd \gset
CALL test.write_files('files', :'keys');
SELECT count(journal_add('ジャーナル "2"', key, id)) FROM odd;
SELECT journal_seal('ジャーナル "2"');
SELECT key, holder FROM reclaim_explain('files') JOIN odd USING (key) ORDER BY id;
SELECT count(journal_delete('ジャーナル "2"', 'last', id)) FROM odd;
SELECT journal_seal('ジャーナル "2"');
CALL reclaim_run();
SELECT array(SELECT test.files('files'));

\i regress/lib/teardown.sql
