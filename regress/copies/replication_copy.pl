# A subscriber of our tables is a copy, however it was made, and can take over.
use strict;
use warnings;

use PostgreSQL::Test::Utils qw(slurp_file);
use ReclaimTest;
use ReclaimTest::Logical qw(start_logical messages subscribe catch_up);
use Test::More;

my $publisher = start_logical('publisher');
my $folder = make_store($publisher, 'files');
my $logs = make_store($publisher, 'logs');
my $PARTITIONS = q{SELECT string_agg(relid::text, ' ' ORDER BY relid::text) FROM pg_partition_tree('o') WHERE isleaf};

write_files($folder, 'a' .. 'f');
write_files($logs, 1 .. 3);
sql($publisher, <<'SQL');
CREATE TABLE tick (id bigint PRIMARY KEY);
CREATE TABLE doc (file text PRIMARY KEY);
SELECT gc_create('c', 'files'), gc_track('c', 'doc', 'file');
INSERT INTO doc SELECT chr(n) FROM generate_series(97, 102) n;
SELECT journal_create('j', 'logs'), journal_add('j', '1', 1);
CREATE TABLE o (id bigserial PRIMARY KEY) PARTITION BY RANGE (id);
SELECT format('CREATE TABLE o%s PARTITION OF o FOR VALUES FROM (%s) TO (%s)', n, n * 10 - 9, n * 10 + 1)
FROM generate_series(1, 4) n \gexec
SELECT reclaim_store_create('o', 'partitions', 'o', grace => '0'), topic_create('t', 'o', cursors => '{reader}');
INSERT INTO o SELECT FROM generate_series(1, 5);
CALL reclaim_run();
SQL

# The rows of all our tables, with the transactions that wrote them if asked
sub metadata
{
	my ($node, $columns) = @_;

	return sql($node, <<"SQL");
SELECT format('SELECT %L, $columns FROM %s t ORDER BY 2', relname, oid::regclass) FROM pg_class
WHERE relnamespace = 'reclaim'::regnamespace AND relkind = 'r' AND relpersistence = 'p'
  AND relname <> 'installation' ORDER BY relname \\gexec
SQL
}

sub check_follows
{
	my ($subscriber, $how, $file) = @_;

	sql($publisher, <<"SQL");
DELETE FROM doc WHERE file = '$file';
INSERT INTO o SELECT FROM generate_series(1, 10);
SELECT cursor_ack('t', 'reader', topic_horizon('t'));
SQL
	ok(catch_up($subscriber, $publisher), "$how: rows arrive");
	my $before = metadata($subscriber, 't::text, xmin');
	my $partitions = sql($subscriber, $PARTITIONS);

	is(messages($subscriber, 'CALL reclaim_run()') =~ s/.*NOTICE: +//r,
		'objects deleted: 0, bytes freed: 0, failures: 0', "$how: a pass does nothing");
	sql_fails($subscriber, "SELECT $_", '55000', qr/read-only.*subscription "s".*drop the subscription/s, "$how: $_ is refused")
	  for q{reclaim_pin('files', 'f')}, q{journal_add('j', '1', 9)}, q{reclaim_store_adopt('o', force => true)},
	  q{reclaim_store_create('more', 'large_object')};
	is(sql($subscriber, q{SELECT topic_horizon('t')}), sql($publisher, q{SELECT topic_horizon('t')}), "$how: the horizon can be read");
	is(sql($subscriber, q{SELECT count(*) FROM reclaim.status WHERE suspension LIKE '%subscription "s"%'}), 3, "$how: the status says why");
	is(metadata($subscriber, 't::text, xmin'), $before, "$how: nothing was written");
	is(sql($subscriber, $PARTITIONS), $partitions, "$how: or dropped");
	ok(-e "$folder/$file", "$how: or deleted");

	sql($publisher, 'CALL reclaim_run()');
	ok(!-e "$folder/$file", "$how: the publisher deletes");
	ok(catch_up($subscriber, $publisher), "$how: replication goes on");
	is(metadata($subscriber, 't::text'), metadata($publisher, 't::text'), "$how: both have the same metadata");
	return;
}

# From a standby
my $converted = PostgreSQL::Test::Cluster->new('converted');
$publisher->backup('base');
$converted->init_from_backup($publisher, 'base', has_streaming => 1);
if (sql($publisher, 'SHOW server_version_num') >= 170_000)
{
	$converted->append_conf('postgresql.conf', "shared_preload_libraries = pg_reclaim\npg_reclaim.naptime = 10ms");
	$converted->command_ok(
		[ 'pg_createsubscriber', '-D', $converted->data_dir, '-P', $publisher->connstr('postgres'),
			'-s', $converted->host, '-p', $converted->port, qw(-d postgres --publication p --subscription s) ],
		'pg_createsubscriber');
	$converted->append_conf('postgresql.conf', 'pg_reclaim.enabled = off');
	$converted->start;
	sql($converted, 'ALTER SUBSCRIPTION s SET (disable_on_error)');
}
else
{
	$converted->start;
	sql($publisher, q{CREATE PUBLICATION p FOR ALL TABLES; SELECT pg_create_logical_replication_slot('s', 'pgoutput')});
	$publisher->wait_for_catchup($converted);
	$converted->promote;
	sql($converted, 'DROP PUBLICATION p');
	subscribe($converted, $publisher, with => 'copy_data = false, create_slot = false');
}
check_follows($converted, 'from a standby', 'a');
sql($converted, 'DROP SUBSCRIPTION s');
is(sql($converted, 'SELECT count(suspension) FROM reclaim.status'), 3, 'without the subscription it is still a copy');
sql($converted, q{SELECT reclaim_store_adopt('o'), setval('o_id_seq', 15)});

# pg_createsubscriber runs it like this between promoting and subscribing.
$converted->stop;
$converted->command_ok(
	[ 'pg_ctl', 'start', '-D', $converted->data_dir, '-l', $converted->logfile,
		'-o', q{-c listen_addresses='' -c max_logical_replication_workers=0} ],
	'a start as for a conversion');
my $seen = eval { sql($converted, "CALL reclaim_run(); $PARTITIONS") };
$converted->command_ok([ 'pg_ctl', 'stop', '-D', $converted->data_dir ], 'a stop');
is($seen, 'o1 o2 o3 o4', 'meanwhile nothing is dropped');
$converted->start;
is(sql($converted, "CALL reclaim_run(); $PARTITIONS"), 'o2 o3 o4', 'and afterwards it is');
$converted->stop;

# From a dump of the schema
my $subscriber = start_logical('subscriber', extension => 0);
my $dump = make_folder() . '/dump';
$publisher->command_ok([ qw(pg_dump -s -f), $dump, 'postgres' ], 'pg_dump -s');
sql($subscriber, slurp_file($dump));
like(subscribe($subscriber, $publisher), qr/makes this database a copy/, 'subscribing says what it does');
is(sql($subscriber, 'SELECT count(*) FROM reclaim.installation'), 1, 'the subscriber has only its own id');
sql_fails($subscriber, 'ALTER SUBSCRIPTION s SET (binary)', '55000', qr/OIDs/, 'binary is refused');
check_follows($subscriber, 'from a dump', 'b');

# A new partition is needed on both sides.
sql($subscriber, 'CREATE TABLE o_p41 PARTITION OF o FOR VALUES FROM (41) TO (51)');
like(messages($publisher, q{SELECT reclaim_alter('o', 'premake', '2'); CALL reclaim_run()}),
	qr/made partition public.o_p41, which subscribers .*FROM \('41'\)/s, 'premake warns');

# DDL is repeated by hand, but the triggers of gc_track() are not.
sql($_, 'ALTER TABLE doc ADD note text; CREATE TABLE late (file text PRIMARY KEY)') for $subscriber, $publisher;
sql($subscriber, 'ALTER SUBSCRIPTION s REFRESH PUBLICATION');
sql($publisher, q{SELECT gc_track('c', 'late', 'file')});

# Cut over, with a loss that the publisher has not collected.
sql($publisher, q{DELETE FROM doc WHERE file = 'c'; SELECT journal_add('j', '2', 2), reclaim_pin('files', 'd')});
ok(catch_up($subscriber, $publisher), 'the last rows arrive');
unlike(messages($subscriber, 'DROP SUBSCRIPTION s'), qr/WARNING/, 'the subscription was complete');
$publisher->stop;
sql($subscriber, q{SELECT journal_add('j', '3', 3); CALL reclaim_run()});
is_deeply([ list_files($folder) ], [qw(c d e f)], 'the application works before the adoption, and nothing is deleted');
sql($subscriber, <<'SQL');
SELECT setval('o_id_seq', max(id)) FROM o;
SELECT reclaim_store_adopt(store) FROM reclaim.stores;
CALL reclaim_run();
SQL
like(sql($subscriber, q{SELECT suspension FROM reclaim.status WHERE store = 'files'}),
	qr/late/, 'a table without our triggers suspends its collection');
ok(-e "$folder/c", 'which deletes nothing');
sql($subscriber, <<'SQL');
SELECT gc_track('c', 'late', 'file');
SELECT reclaim_store_create('more', 'large_object');
CREATE TABLE doc2 (file text);
SELECT gc_track('c', 'doc2', 'file');
DELETE FROM doc WHERE file IN ('d', 'e');
SELECT journal_delete('j', '3', 1), journal_seal('j');
INSERT INTO o SELECT FROM generate_series(1, 10);
SELECT cursor_ack('t', 'reader', topic_horizon('t'));
CALL reclaim_run();
SQL
is_deeply([ list_files($folder) ], [qw(d f)], 'after it, losses from both sides are collected, and the pin holds');
is_deeply([ list_files($logs) ], [ 2, 3 ], 'the journal is freed');
is(sql($subscriber, q{SELECT min(id) FROM o}), 31, 'and so is the topic');
is(sql($subscriber, 'SELECT count(suspension), sum(failures) FROM reclaim.status'), '0|0', 'the status is clean');
sql_fails($subscriber, q{INSERT INTO doc VALUES ('a')}, '23503', qr/has been deleted/, 'the history came along');

done_testing();
