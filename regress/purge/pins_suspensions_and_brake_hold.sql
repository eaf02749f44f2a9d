-- A pin, a suspension and the brake each stop a deletion.
\i regress/lib/setup.sql
\i regress/lib/brief.sql

CALL test.garbage('pins', '{1,2,3}');
SELECT reclaim_pin('pins', '1'), reclaim_pin('pins', '1', 'audit');
SELECT count(*) FROM journal_reclaim();
SELECT reclaim_pin('pins', '2', until => now() + interval '1 hour');
SELECT reclaim_pin('pins', '3', until => '2001-01-01');
SELECT key, name, until IS NULL FROM reclaim.pins ORDER BY 1, 2;
CALL reclaim_run();
SELECT test.refusal($$reclaim_pin('pins', '3')$$);

-- One of two is lifted.
SELECT reclaim_unpin('pins', '1');
SELECT reclaim_unpin('pins', '1');
CALL reclaim_run();
SELECT key, hold, holder FROM reclaim_explain('pins');

-- The other is lifted, and the last runs out.
SELECT reclaim_unpin('pins', '1', 'audit');
UPDATE reclaim.pin SET until = until - interval '1 hour';
CALL reclaim_run();
SELECT array(SELECT test.files('pins'));

-- A suspension stops one store, until every one is lifted.
CALL test.garbage('paused', '{1}');
CALL test.garbage('running', '{1,2}');
SELECT reclaim_suspend('paused'), reclaim_suspend('paused', 'backup', now() + interval '1 hour');
CALL reclaim_run();
SELECT key, hold, holder FROM reclaim_explain('paused');
UPDATE reclaim.suspension SET until = until - interval '1 hour';
CALL reclaim_run();
SELECT suspension FROM reclaim.status WHERE store = 'paused';
SELECT reclaim_resume('paused');
CALL reclaim_run();

-- The brake counts across calls, for 24 hours.
CALL test.garbage('braked', '{1,2,3,4,5,6}');
SELECT reclaim_alter('braked', 'max_deletes_per_day', '0');
CALL reclaim_run();
SELECT reclaim_alter('braked', 'max_deletes_per_day', '2');
CALL reclaim_run();
CALL reclaim_run();
SELECT DISTINCT hold, holder, detail FROM reclaim_explain('braked');
UPDATE reclaim.tally SET minute = minute - interval '25 hours';
CALL reclaim_run();
SELECT array(SELECT test.files('braked'));
SELECT reclaim_alter('braked', 'max_deletes_per_day', NULL);
CALL reclaim_run();

\i regress/lib/teardown.sql
