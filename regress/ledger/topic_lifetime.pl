# Topics with the worker, across a restart, in a dump, and behind a writer.
use strict;
use warnings;

use ReclaimTest;
use Test::More;

my $node = start_node('main', preload => 1,
	settings => { 'pg_reclaim.naptime' => '100ms', autovacuum => 'off' });
my $folder = make_store($node, 'disk');

write_files($folder, qw(old.log new.log));
sql($node, <<'SQL');
SELECT bookie_create('b', 'disk');
SELECT topic_create('t', retention_time => '1 hour', cursors => '{c}', ttl => '1 hour');
SELECT ledger_close(ledger_create('{b}', 1, 1, 't', password => 'secret'), 0, 10,
                    closed_at => now() - interval '59 min 59 s');
SELECT ledger_progress(ledger_create('{b}', 1, 1, 't', password => 'secret'), 4, 10);
SELECT bookie_report('b', 'old.log', '{"1": 10}'), bookie_report('b', 'new.log', '{"2": 10}');
SELECT cursor_ack('t', 'c', 2, 3, cumulative => false);

CREATE TABLE o (id bigserial) PARTITION BY RANGE (id);
CREATE TABLE o1 PARTITION OF o FOR VALUES FROM (1) TO (3);
CREATE TABLE o2 PARTITION OF o FOR VALUES FROM (3) TO (100);
SELECT reclaim_store_create('o', 'partitions', 'o', grace => '0');
SELECT topic_create('p', 'o', cursors => '{c}');
INSERT INTO o SELECT FROM generate_series(1, 3);
SQL
ok(wait_for_files($folder, 'new.log'), q{time alone moves the cursor, trims the topic and frees the bookie's file});
ok(wait_for_sql($node, q{BEGIN READ ONLY; SELECT topic_horizon('p')}, 3),
	'the worker publishes a horizon for read-only consumers');

my $last_pass = q{(SELECT max(last_pass) FROM reclaim.workers)};
my $two_passes = sub {
	for (1 .. 2)
	{
		my $now = sql($node, 'SELECT now()');
		wait_for_sql($node, "SELECT $last_pass > '$now'");
	}
};
my $next_xid = 'SELECT pg_snapshot_xmax(pg_current_snapshot())';
$two_passes->();
my $before = sql($node, $next_xid);
$two_passes->();
is(sql($node, $next_xid), $before, 'idle topics cause no writes');

# A restart gives a prepared transaction another virtual id.
sql($node, q{BEGIN; INSERT INTO o DEFAULT VALUES; PREPARE TRANSACTION 'slow'});
sql($node, q{INSERT INTO o DEFAULT VALUES; SELECT topic_horizon('p')});
$node->restart;
is(sql($node, q{SELECT topic_horizon('p'); SELECT topic_horizon('p')}), "3\n3",
	'a prepared writer holds the horizon across a restart');
sql($node, q{COMMIT PREPARED 'slow'});
ok(wait_for_sql($node, q{SELECT topic_horizon('p') >= 5}), 'and lets go when it commits');

sql($node, 'CREATE DATABASE copy');
$node->command_ok([ 'pg_dump', '-f', "$folder.sql", 'postgres' ], 'dump');
sql($node, "\\i $folder.sql", database => 'copy');
for my $query (
	'SELECT *, ledger_password(ledger) FROM reclaim.ledgers',
	'SELECT topic, cursor, ledger, entry, id, single_acks FROM reclaim.cursors ORDER BY 1',
	'SELECT * FROM reclaim.entry_logs',
	q{SELECT topic_horizon('p')})
{
	is(sql($node, $query, database => 'copy'), sql($node, $query), "restored: $query");
}
is(sql($node, q{SELECT ledger_create('{b}', 1, 1)}, database => 'copy'), 3, 'no ledger id is used again');
sql_fails($node, 'INSERT INTO o VALUES (2)', '55000', qr/behind the horizon/,
	'the restored table is guarded', database => 'copy');

my $writer = session($node);
$writer->query('BEGIN; UPDATE o1 SET id = id');
sql($node, q{SELECT cursor_ack('p', 'c', 3)});
ok( wait_for_sql($node, q{SELECT hold, holder FROM reclaim_explain('o', 'o1')},
		'lock|backend ' . $writer->pid),
	'explain names the backend that keeps a partition from being sealed');

# A reader's lock keeps the table there, but past recall.
my $reader = session($node);
$reader->query('BEGIN; LOCK o1 IN ACCESS SHARE MODE');
$writer->query('COMMIT');
wait_for_sql($node, q{SELECT state FROM reclaim.objects WHERE key = 'public.o1'}, 'deleting');
sql_fails($node, q{SELECT cursor_seek('p', 'c', 1)}, '55000', qr/up to id 2 are gone/,
	'a seek to what is being deleted is refused');
like($writer->messages(q{SELECT cursor_create('p', 'new')}), qr/starts after id 2/, 'a new cursor is told');
$reader->quit;
ok(wait_for_sql($node, q{SELECT to_regclass('o1') IS NULL}), 'and the drop follows');
$writer->quit;

done_testing();
