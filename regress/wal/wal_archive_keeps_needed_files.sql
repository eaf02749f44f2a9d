\i regress/lib/setup.sql
\i regress/lib/brief.sql
\i regress/lib/archive.sql

-- With no holder, everything stays.
SELECT array_agg(name(1, n)) AS keys FROM generate_series(1, 92) n \gset
CALL archive('old', :'keys'::text[] || ARRAY['00000002.history', 'README', name(1, 1, '.tmp')]);
CALL reclaim_run();
SELECT hold, holder, detail, count(*) FROM reclaim_explain('old') GROUP BY 1, 2, 3 ORDER BY 1, 2;

-- An old backup needs files 10 to 12, and the recovery window starts at 90.
CALL date_files('old', '{0*}', 8);
CALL date_files('old', ARRAY[name(1, 90)], 0);
SELECT wal_retain_lsn('old', 'backup', lsn(10) + 40, lsn(12) + 300);
SELECT reclaim_alter('old', 'recovery_window', '7 days');
SELECT holder, from_lsn, to_lsn FROM reclaim.wal_holders;
SELECT count(*), sum(bytes) FROM wal_reclaim('old', dry_run => true);
CALL reclaim_run();
SELECT test.files('old');
SELECT key, hold, holder, detail FROM reclaim_explain('old') ORDER BY 1, 2;
SELECT key, problem FROM reclaim_verify('old') ORDER BY 1;

-- What is gone says so, until it is put back.
SELECT wal_retain_lsn('old', 'late', lsn(89));
CALL segments('old', 1, 89, 89);
CALL reclaim_run();
SELECT wal_retain_lsn('old', 'late', lsn(89));

-- Timelines, compressed and partial files, and the step into the next 4 GB
CALL archive('mixed', ARRAY[name(1, 254, '.gz'), name(1, 255, '.partial'), name(1, 256, '.lz4'),
    name(2, 255, '.zst'), name(2, 255, '.00000060.backup.zst'), name(2, 256),
    name(2, 257, '.gz'), name(2, 258, '.gz.partial'), name(1, 1, '.tmp')]);
SELECT wal_retain_lsn('mixed', 'standby', '1/0');
SELECT key FROM wal_reclaim('mixed', dry_run => true) ORDER BY 1;
SELECT key FROM wal_reclaim('mixed') ORDER BY 1;
SELECT count(*) FROM wal_reclaim('mixed', dry_run => true);
SELECT key, form, timeline, first_lsn, last_lsn, state FROM reclaim.wal_files
WHERE wal = 'mixed' ORDER BY 1;

-- A holder that moves back saves what is only condemned; further back, it is warned.
SELECT wal_retain_lsn('mixed', 'standby', '0/FFFFFFFF');
SELECT key FROM reclaim.wal_files WHERE state = 'condemned';
SELECT wal_retain_lsn('mixed', 'standby', '0/1');

-- The newest whole segment stays, also when someone has removed a newer one.
CALL test.shell('rm mixed/' || name(2, 257, '.gz'));
SELECT wal_retain_lsn('mixed', 'standby', '9/0');
CALL reclaim_run();
SELECT test.files('mixed');

-- After a recovery to an earlier point, each of the two newest stays.
CALL archive('forked', ARRAY[name(1, 5), name(1, 6), name(1, 7), name(2, 4), name(2, 5)]);
SELECT wal_retain_lsn('forked', 'standby', '9/0');
CALL reclaim_run();
SELECT test.files('forked');

-- A slot that comes after the condemnation stops the purge, and then saves the files.
CALL archive('slots', ARRAY[name(1, 1), name(1, 2)]);
SELECT reclaim_alter('slots', 'slots', 'true');
SELECT count(*) FROM wal_reclaim('slots');
SELECT wal_retain_lsn('slots', 'standby', '9/0');
SELECT count(*) FROM wal_reclaim('slots');
SELECT slot_name FROM pg_create_physical_replication_slot('regress_wal', temporary => true);
CALL reclaim_purge('slots');
SELECT hold, holder, detail FROM reclaim_explain('slots', name(1, 1));
CALL reclaim_run('slots');
SELECT state, count(*) FROM reclaim.wal_files WHERE wal = 'slots' GROUP BY 1;
SELECT pg_drop_replication_slot('regress_wal');
CALL reclaim_run('slots');
SELECT test.files('slots');

-- A wrong segment size would keep the wrong files, so nothing goes until it is right.
CALL archive('small', '{}');
CALL test.write_files('small', ARRAY[name(1, 1), name(1, 2), name(1, 3)], 1048576);
SELECT wal_retain_lsn('small', 'standby', '0/200000');
SELECT left(test.refusal($$wal_reclaim('small')$$), 11);
SELECT reclaim_alter('small', 'segment_size', '1MB');
SELECT key FROM wal_reclaim('small');
CALL test.write_files('small', ARRAY[name(1, 4)], 2097152);
SELECT wal_reclaim('small');
CALL test.shell('rm small/' || name(1, 4));
CALL test.write_files('small', ARRAY['000000010000000000000FFF.gz']);
SELECT reclaim_alter('small', 'segment_size', '2MB');
SELECT count(*) FROM reclaim.objects WHERE store = 'small';
SELECT wal_reclaim('small');

-- One file that was cut short is no such sign.
CALL test.shell('rm small/*FFF.gz');
CALL test.write_files('small', ARRAY[name(1, 1), name(1, 2)], 2097152);
SELECT count(*) FROM wal_reclaim('small');
SELECT count(*) FROM reclaim.objects WHERE store = 'small';

-- A lost mount is not an empty archive.
CALL test.shell('mv forked lost && mkdir forked');
SELECT test.refusal($$wal_reclaim('forked')$$);
SELECT reclaim_store_create('far', 'external'), wal_create('far', 'far', format => 'postgres');
\i regress/lib/teardown.sql
