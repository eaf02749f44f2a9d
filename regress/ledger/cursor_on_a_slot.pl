# A logical slot holds a partition until it has confirmed the last write.
use strict;
use warnings;

use ReclaimTest;
use Test::More;

my $node = start_node('main', init => { allows_streaming => 'logical' },
	settings => { 'pg_reclaim.enabled' => 'off', max_slot_wal_keep_size => '1MB', autovacuum => 'off' });

sql($node, <<'SQL');
CREATE TABLE t (id uuid DEFAULT gen_random_uuid(), at date, note text) PARTITION BY RANGE (at);
SELECT format('CREATE TABLE t%s PARTITION OF t FOR VALUES FROM (%L) TO (%L)', n, day, day + 1)
FROM generate_series(1, 4) n, LATERAL (SELECT date '2020-01-01' + n) d (day) \gexec
SELECT reclaim_store_create('t', 'partitions', 't', grace => '1 day');
SELECT topic_create('t', 't');
SELECT pg_create_physical_replication_slot('standby');
SELECT pg_create_logical_replication_slot('cdc', 'pgoutput');
INSERT INTO t (at) SELECT date '2020-01-01' + n FROM generate_series(1, 4) n;
SQL
sql($node, q{SELECT pg_create_logical_replication_slot('elsewhere', 'pgoutput')}, database => 'template1');

sub follow { my $slot = shift; return "SELECT cursor_create('t', 'c', slot => '$slot')" }
sub confirm { return sql($node, q{SELECT pg_replication_slot_advance('cdc', pg_current_wal_lsn())}) }

sub condemned_by_a_pass
{
	return sql($node, q{CALL reclaim_run(); SELECT count(*) FROM reclaim.objects WHERE state <> 'live'});
}

sql_fails($node, follow('nope'), '42704', qr/does not exist/, 'an unknown slot is refused');
sql_fails($node, follow('standby'), '42809', qr/physical/, 'so is a physical one');
sql_fails($node, follow('elsewhere'), '42809', qr/another database/, "and another database's");
sql_fails($node, q{SELECT pg_create_logical_replication_slot('brief', 'pgoutput', true);} . follow('brief'),
	'42809', qr/temporary/, 'and a temporary one');
sql($node, follow('cdc'));
sql_fails($node, q{SELECT reclaim_alter('t', 'backlog_bytes', '1 MB')}, '0A000', qr/slot/, 'a quota cannot apply');

is(condemned_by_a_pass(), 0, 'a slot that is behind holds the partitions');
like(sql($node, q{SELECT hold, holder, detail FROM reclaim_explain('t', 't1')}),
	qr/^cursor\|c\|slot cdc is at/, 'and explain says so');
is(sql($node, q{SELECT backlog_bytes > 0, backlog_age > '1 year', lsn > '0/0' FROM reclaim.cursors}),
	't|t|t', 'the view shows its lag');

confirm();
sql($node, q{UPDATE t SET note = 'late'});
is(condemned_by_a_pass(), 0, 'a write after its position holds them too');
confirm();
is(condemned_by_a_pass(), 4, 'they go once it has confirmed that');
is(sql($node, q{SELECT count(*) FROM pg_trigger WHERE tgname = 'pg_reclaim_ids'}), 0, 'with no trigger on the ids');

sql($node, q{SELECT pg_drop_replication_slot('cdc'), reclaim_alter('t', 'grace', '0'); CALL reclaim_purge()});
is(sql($node, 'SELECT count(*) FROM t'), 4, 'a dropped slot holds what is condemned already');
like(sql($node, 'SELECT failures, last_error FROM reclaim.status'), qr/^1\|.*"cdc" does not exist/, 'as a failure');

sql($node, q{SELECT pg_create_logical_replication_slot('cdc', 'pgoutput')});
sql($node, 'CREATE TABLE filler (); DROP TABLE filler; SELECT pg_switch_wal();' x 3 . 'CHECKPOINT');
is(condemned_by_a_pass(), 4, 'so does one that was invalidated');
like(sql($node, q{SELECT detail FROM reclaim_explain('t', 't1')}), qr/"cdc" was invalidated/, 'and explain says so');

sql($node, q{SELECT reclaim_alter('t', 'ttl', '1 year'); CALL reclaim_run()});
is(sql($node, 'SELECT count(*) FROM t'), 0, 'the ttl overrules it');
is(sql($node, q{SELECT FROM cursor_drop('t', 'c'); CALL reclaim_run(); SELECT failures FROM reclaim.status}) =~ s/\s//gr,
	0, 'dropping the cursor ends the failure');

done_testing();
