\i regress/lib/setup.sql
\i regress/lib/brief.sql
\i regress/lib/archive.sql
CREATE VIEW backups AS
SELECT wal, backup, start_lsn, stop_lsn, days_ago(0) - started AS age, recoverable_to,
       first_gap, kept, problem
FROM reclaim.wal_backups ORDER BY 1, 2;
CREATE VIEW health AS SELECT store, failures, last_error FROM reclaim.status;

-- Until there are enough backups, everything stays.
CALL archive('n', grace => '1 hour');
CALL segments('n', 1, 1, 40);
SELECT reclaim_alter('n', 'keep_backups', '2');
CALL reclaim_run('n');
CALL label('n', 1, 10, 3);
CALL reclaim_run('n');
SELECT live('n'), * FROM health;
SELECT holder, detail, hint FROM reclaim_explain('n', name(1, 1));

-- Then all goes that is before the second newest.
CALL label('n', 1, 20, 2);
CALL label('n', 1, 30, 1);
SELECT count(*), min(key), max(key) FROM wal_reclaim('n', dry_run => true);
CALL reclaim_run('n');
SELECT live('n');
TABLE backups;
SELECT holder, detail FROM reclaim_explain('n', name(1, 20));

-- A corrected setting saves what the mistake condemned, and so does none at all.
SELECT reclaim_alter('n', 'keep_backups', '3');
SELECT live('n');
SELECT reclaim_alter('n', 'keep_backups', NULL);
SELECT live('n');
SELECT reclaim_alter('n', 'keep_backups', '1');

-- A backup that lacks its own WAL does not count.
CALL test.shell('rm n/' || name(1, 31));
CALL reclaim_run('n');
SELECT live('n'), * FROM health;
TABLE backups;
SELECT key, problem FROM reclaim_verify('n');
SELECT reclaim_alter('n', 'keep_backups', '2');
SELECT live('n');
SELECT reclaim_alter('n', 'keep_backups', '1');
CALL segments('n', 1, 31, 31);
CALL reclaim_run('n');
SELECT live('n'), * FROM health;

-- Nor does a label that is empty, cut short, another's or unreadable.  It holds
-- from its own segment, also what was condemned.
CALL write_text('n', name(1, 35, '.00000028.backup'), '', 0);
CALL test.shell(format('cd n && head -c 150 %1$s > a && mv a %1$s && cp %2$s %3$s && chmod 0 %4$s',
    name(1, 30, '.00000028.backup'), name(1, 20, '.00000028.backup'),
    name(1, 5, '.00000028.backup'), name(1, 20, '.00000028.backup')));
CALL date_files('n', ARRAY[name(1, 20, '.00000028.backup')], 1);
SET client_min_messages = error;
CALL reclaim_run('n');
RESET client_min_messages;
SELECT live('n'), failures FROM health;
SELECT backup, kept, replace(problem, test.path(), '...') FROM backups;
SELECT hold, holder, detail, hint FROM reclaim_explain('n', name(1, 5));
CALL test.shell(format('cd n && chmod 644 * && rm %s.* %s.* %s.*', name(1, 5), name(1, 30), name(1, 35)));
CALL reclaim_run('n');
SELECT live('n'), * FROM health;
SELECT reclaim_forget('n'), reclaim_forget('n');

-- Labels are read as they were compressed, and with any line ends.  Two copies
-- of one are one backup.
CALL archive('packed');
CALL segments('packed', 1, 1, 12);
CALL label('packed', 1, 2, 5);
CALL label('packed', 1, 4, 4);
CALL label('packed', 1, 6, 3);
CALL label('packed', 1, 8, 2);
CALL label('packed', 1, 10, 1);
CALL test.shell($$cd packed && gzip *02.*p && gzip -k *0A.*p &&
    sed -i 's/UTC/+03/; s/$/\r/' *08.*p$$);
SELECT reclaim_alter('packed', 'keep_backups', '5');
CALL reclaim_run('packed');
SELECT live('packed');
TABLE backups;
SELECT reclaim_forget('packed'), reclaim_forget('packed');

-- A window keeps the last backup before it, however old.
CALL archive('week');
CALL segments('week', 1, 1, 29, 10);
CALL segments('week', 1, 30, 40, 1);
CALL label('week', 1, 5, 12);
CALL label('week', 1, 10, 10);
CALL label('week', 1, 35, 1);
SELECT reclaim_alter('week', 'recovery_window', '7 days');
CALL reclaim_run('week');
SELECT live('week');
TABLE backups;
SELECT holder, detail FROM reclaim_explain('week', name(1, 10));
SELECT reclaim_forget('week'), reclaim_forget('week');

-- After a recovery to before the newest backup, an older one is needed.
CALL archive('back');
CALL segments('back', 1, 1, 40, 3);
CALL label('back', 1, 10, 5);
CALL label('back', 1, 30, 4);
CALL segments('back', 2, 20, 25, 2);
SELECT reclaim_alter('back', 'keep_backups', '1');
CALL reclaim_run('back');
SELECT live('back');
CALL write_text('back', '00000002.history', E'1\t0/14000100\tbefore the mistake\n', 2);
CALL reclaim_run('back');
TABLE backups;

-- The newest backup is not the one with the highest LSN.
CALL label('back', 2, 22, 1);
CALL reclaim_run('back');
SELECT live('back'), * FROM health;
SELECT reclaim_forget('back'), reclaim_forget('back');

-- A trial restore that archived a timeline is not what backups are recovered to.
CALL archive('trial');
CALL segments('trial', 1, 1, 20, 5);
CALL label('trial', 1, 10, 5);
CALL segments('trial', 2, 12, 13, 4);
CALL write_text('trial', '00000002.history', E'1\t0/C000100\ttrial\n', 4);
CALL segments('trial', 1, 21, 40, 1);
SELECT reclaim_alter('trial', 'keep_backups', '1');
CALL reclaim_run('trial');
TABLE backups;
CALL label('trial', 1, 30, 1);
CALL reclaim_run('trial');
SELECT live('trial'), * FROM health;

SELECT test.refusal($$reclaim_alter('trial', 'keep_backups', '0')$$);
SELECT test.refusal($$wal_create('w', 'trial', keep_backups => 2)$$);
SELECT reclaim_store_create('s', 'directory', test.folder('s'), '30 seconds'),
       wal_create('s', 's', format => 'postgres', recovery_window => '1 second', keep_backups => 2);
\i regress/lib/teardown.sql
