\i regress/lib/setup.sql
\i regress/lib/brief.sql
\i regress/lib/archive.sql
CREATE VIEW health AS SELECT failures, last_error FROM reclaim.status WHERE store = 'a';

-- A temporary slot, such as pg_basebackup's, is not the holder that makes garbage.
CALL archive('a', grace => '1 hour');
CALL segments('a', 1, 0, 0, 1);
CALL segments('a', 1, 100, 100, 1);
SELECT reclaim_alter('a', 'slots', 'true');
SELECT slot_name FROM pg_create_physical_replication_slot('regress_wal', true, temporary => true);
SELECT count(*) FROM wal_reclaim('a');
SELECT pg_drop_replication_slot('regress_wal');
SELECT reclaim_alter('a', 'slots', NULL);

-- When the last holder goes, the purge spares what is condemned, and a pass saves it.
CALL segments('a', 1, 1, 105, 1);
SELECT wal_retain_lsn('a', 'standby', lsn(100));
CALL reclaim_run();
SELECT live('a');
SELECT wal_release('a', 'standby');
UPDATE reclaim.object SET condemned_at = condemned_at - interval '2 hours';
CALL reclaim_purge('a');
CALL reclaim_run();
SELECT live('a');

-- A condemned file that is written again gets a new grace.
SELECT wal_retain_lsn('a', 'standby', lsn(100));
CALL reclaim_run();
UPDATE reclaim.object SET condemned_at = condemned_at - interval '2 hours';
CALL test.write_files('a', ARRAY[name(1, 99)], 20);
CALL reclaim_run();
SELECT min(files), count(*) FROM test.files('a') files;
SELECT reclaim_alter('a', 'grace', '0');
CALL reclaim_run();

-- A gap is named while someone needs it, also at the start of the range.
CALL test.shell('rm a/' || name(1, 103));
SELECT key, problem FROM reclaim_verify('a') ORDER BY 2;
CALL reclaim_run();
TABLE health;
SELECT wal_retain_lsn('a', 'standby', lsn(104));
CALL reclaim_run();
TABLE health;
CALL test.shell('rm a/' || name(1, 104));
CALL reclaim_run();
CALL segments('a', 1, 104, 106, 1);

-- So is a segment that was cut short.
CALL test.shell('truncate -s 16M a/* && truncate -s 5000 a/' || name(1, 105));
CALL reclaim_run();
CALL test.shell('truncate -s 16M a/*');
CALL date_files('a', '{*}', 1);
CALL reclaim_run();
TABLE health;
SELECT reclaim_forget('a'), reclaim_forget('a');

-- A new cluster's segments stay, even if they are no newer than the old one's,
-- and while the old one goes on.
CALL archive('a');
CALL segments('a', 1, 99, 101, 1);
SELECT wal_retain_lsn('a', 'standby', lsn(100));
CALL reclaim_run();
CALL segments('a', 1, 1, 3, 1);
SELECT count(*) FROM wal_reclaim('a', dry_run => true);
CALL reclaim_run();
CALL segments('a', 1, 102, 102);
CALL reclaim_run();
SELECT live('a'), failures FROM health;
SELECT holder, detail FROM reclaim_explain('a', name(1, 1));

-- Files that were put back for a holder go when it has done.
SELECT wal_retain_lsn('a', 'restore', lsn(1), lsn(3));
CALL reclaim_run();
SELECT wal_release('a', 'restore');
CALL reclaim_run();
SELECT live('a'), failures FROM health;

-- Names that we do not know are counted.
CALL test.write_files('a', ARRAY[name(1, 7, '.gz.gpg'), name(1, 8, '-' || md5('')),
    '2030/' || name(1, 9), name(1, 103, '.tmp'), 'README']);
CALL reclaim_run();
TABLE health;
SELECT reclaim_forget('a'), reclaim_forget('a');

-- The first listing finds a new cluster by the times, also behind a later timeline.
CALL archive('a');
CALL segments('a', 3, 99, 101, 1);
CALL segments('a', 1, 1, 3);
SELECT wal_retain_lsn('a', 'standby', lsn(100));
SELECT key FROM wal_reclaim('a');
SELECT reclaim_forget('a'), reclaim_forget('a');

-- A backup tool's archive is refused, from above and from inside.
CALL test.write_files('tools', ARRAY[
    'barman/main/wals/xlog.db', 'barman/main/wals/0000000100000000/' || name(1, 1),
    'barman/main/incoming/' || name(1, 2),
    'barman/new/identity.json', 'barman/new/wals/new-xlog.db', 'barman/new/streaming/' || name(1, 2),
    'cloud/main/wals/0000000100000000/' || name(1, 1),
    'backrest/archive/main/archive.info', 'backrest/archive/main/15-1/0000000100000000/x',
    'walg/wal_005/' || name(1, 1, '.lz4'), 'plain/wals/' || name(1, 1)]);
CREATE TABLE answer (folder text, refusal text);
DO $$
DECLARE
    folder text;
BEGIN
  FOREACH folder IN ARRAY ARRAY[
    'barman', 'barman/main/wals', 'barman/main/wals/0000000100000000', 'barman/main/incoming',
    'barman/new/wals', 'barman/new/streaming', 'cloud', 'cloud/main/wals/0000000100000000',
    'backrest', 'backrest/archive/main/15-1', 'backrest/archive/main/15-1/0000000100000000',
    'walg', 'walg/wal_005', 'plain/wals']
  LOOP
    PERFORM reclaim_store_create(folder, 'directory', test.path('tools/' || folder));
    INSERT INTO answer VALUES (folder, test.refusal(
        format($f$wal_create('w', %L, format => 'postgres')$f$, folder)));
    PERFORM reclaim_forget(dataset) FROM reclaim.datasets WHERE dataset = 'w';
    PERFORM reclaim_forget(folder);
    COMMIT;
  END LOOP;
END $$;
SELECT refusal FROM answer;

-- If one moves in later, not even what is condemned goes.
CALL archive('a');
CALL segments('a', 1, 1, 3);
SELECT wal_retain_lsn('a', 'standby', lsn(3));
SELECT count(*) FROM wal_reclaim('a');
CALL test.write_files('a', '{xlog.db}');
\set VERBOSITY terse
CALL reclaim_run();
SELECT count(*), (SELECT failures FROM health) FROM test.files('a');
\i regress/lib/teardown.sql
