# After point-in-time recovery, a promotion or an adoption, the grace starts
# again, even for what was marked as deleting at the recovery target.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(run_log);
use ReclaimTest;
use ReclaimTest::Garbage;
use Test::More;

my $original = start_node(
	'original',
	init => { allows_streaming => 1, has_archiving => 1 },
	settings => { 'pg_reclaim.enabled' => 'off' });
my $folder = make_journal($original, 'files', grace => '1 hour');
my $nas = make_folder();

sql($original, <<'SQL');
CREATE TABLE events (id bigserial, at date NOT NULL) PARTITION BY RANGE (at);
CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM ('2020-01-01') TO ('2020-01-02');
CREATE TABLE events_2 PARTITION OF events FOR VALUES FROM ('2020-01-02') TO ('2020-01-03');
CREATE TABLE events_3 PARTITION OF events FOR VALUES FROM ('2020-01-03') TO ('2020-01-04');
INSERT INTO events (at) VALUES ('2020-01-01'), ('2020-01-02');
SELECT reclaim_store_create('events', 'partitions', 'events', grace => '1 hour');
SELECT topic_create('events', 'events', cursors => '{c}', id_column => 'id');
SELECT cursor_ack('events', 'c', topic_horizon('events'));

CREATE TABLE images (data oid PRIMARY KEY);
SELECT reclaim_store_create('blobs', 'large_object', grace => '1 hour'), gc_create('blobs', 'blobs');
SELECT gc_track('blobs', 'images', 'data');
INSERT INTO images VALUES (lo_create(7001)), (lo_create(7002));
DELETE FROM images;

SELECT reclaim_store_create('nas', 'external', grace => '1 hour'), journal_create('nas_journal', 'nas');
SQL
make_garbage($original, 'files', $folder, ['file']);
make_garbage($original, 'nas', $nas, ['handed']);

sub agent
{
	my ($node, $option) = @_;

	return run_log([ 'pg_reclaim_agent', '-d', $node->connstr('postgres'), $option, 'nas', $nas ])
	  || die 'the agent failed';
}

sub let_pass
{
	my ($node, $time) = @_;

	return sql($node, <<"SQL");
UPDATE reclaim.object SET condemned_at = condemned_at - interval '$time';
UPDATE reclaim.store SET grace_from = grace_from - interval '$time';
SQL
}

sub states
{
	my ($node, @stores) = @_;
	my $list = join ',', @stores;

	return sql($node, <<"SQL");
SELECT string_agg(key || ' ' || state, ', ' ORDER BY key) FROM reclaim.objects
WHERE store = ANY ('{$list}') AND key <> 'public.events_3'
SQL
}

sub start_copy
{
	my ($name, $of, $backup, %options) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);

	$node->init_from_backup($of, $backup, %options);
	$node->append_conf('postgresql.conf', "archive_mode = off\n" . ($options{settings} // ''));
	$node->start;
	return $node;
}

sub recover_to
{
	my $point = shift;
	my $node = start_copy($point, $original, 'base', has_restoring => 1, standby => 0,
		settings => "recovery_target_name = '$point'\nrecovery_target_action = promote");

	wait_for_sql($node, 'SELECT NOT pg_is_in_recovery()');
	return $node;
}

agent($original, '--init');
run_now($original);
let_pass($original, '2 hours');
$original->backup('base');
sql($original, q{SELECT pg_create_restore_point('condemned')});

# Views and locks stop the purge before the removal.
my $reader = session($original);
sql($original, 'CREATE VIEW blocker AS TABLE events_1 UNION TABLE events_2');
$reader->query('BEGIN; LOCK pg_largeobject IN SHARE MODE');
run_now($original);
$reader->quit;

# Only a crash would leave those marked.
sql($original, q{UPDATE reclaim.object SET state = 'deleting' WHERE key ~ '7001|events_[12]';
                 UPDATE reclaim.store_state SET deleting_through = now()});
is( states($original, qw(blobs events nas)),
	'7001 deleting, 7002 deleting, handed deleting, public.events_1 deleting, public.events_2 deleting',
	'the original has marked everything');
sql($original, q{DROP VIEW blocker; SELECT lo_unlink(7002); SELECT pg_create_restore_point('marked')});
run_now($original);
is(states($original, qw(blobs events files)), '', '... and then deletes it');
my $last_segment = sql($original, 'SELECT pg_walfile_name(pg_switch_wal())');
wait_for_sql($original, "SELECT last_archived_wal >= '$last_segment' FROM pg_stat_archiver");
$original->stop;

my $node = recover_to('marked');
is(sql($node, q{SELECT hold FROM reclaim_explain('events', 'events_1') WHERE hold = 'grace'}),
	'grace', 'recovered to just before the drop, a partition is in its grace before any pass');
sql($node, q{SELECT reclaim_store_adopt('nas', force => true)});
is(run_now($node), '0|0|0', '... and a pass deletes nothing');
is( states($node, qw(blobs events)),
	'7001 condemned, 7002 deleting, public.events_1 condemned, public.events_2 condemned',
	'what is still there is no longer deleting');
agent($node, '--once');
is_deeply([ list_files($nas) ], ['handed'], 'an agent gets nothing that was handed over before');
like(sql($node, q{SELECT detail FROM reclaim_explain('nas', 'handed')}), qr/started again/, '... and explain says why');
sql($node, q{SELECT reclaim_pin('events', 'events_2'); INSERT INTO images VALUES (7001)});
let_pass($node, '61 minutes');
run_now($node);
agent($node, '--once');
is(sql($node, 'SELECT at, lo_get(7001) IS NOT NULL FROM events'), '2020-01-02|t', 'a pin and a row save theirs');
is(states($node, qw(blobs events nas)), 'public.events_2 condemned', '... and the rest goes after the new grace');
$node->stop;

write_files($folder, 'file');
$node = recover_to('condemned');
sql($node, q{SELECT reclaim_store_adopt('files', force => true)});
is(run_now($node), '0|0|0', 'what was overdue at the target stays, in an adopted store too');
is( sql($node, <<'SQL'), 't|0', '... and the views show its new grace');
SELECT bool_and(delete_after > now() + '50 minutes'), count(oldest_overdue)
FROM reclaim.objects JOIN reclaim.status USING (store) WHERE store <> 'nas'
SQL
let_pass($node, '50 minutes');
$node->restart;
is(run_now($node), '0|0|0', '... which lasts');

# The grace started again 50 minutes ago.
$node->append_conf('postgresql.conf', "recovery_target_name = ''");
$node->backup('next');
my $standby = start_copy('standby', $node, 'next', has_streaming => 1);
my $clone = start_copy('clone', $node, 'next');
my $LEFT = q{SELECT round(extract(epoch FROM max(delete_after) - now()) / 600) * 10 FROM reclaim.objects
             WHERE store = 'blobs'};
run_now($clone);
is(sql($clone, $LEFT), 60, 'a backup that is simply started has a new grace too');
$clone->stop;
$node->wait_for_catchup($standby);
$node->stop;
my $late = start_copy('late', $node, 'next', has_streaming => 1);
$late->promote;
run_now($late);
is(sql($late, $LEFT), 60, 'so has a standby that may be behind');
$late->stop;
$standby->promote;
run_now($standby);
is(sql($standby, $LEFT), 10, 'a failover soon after does not put the purge off again');
let_pass($standby, '11 minutes');
run_now($standby);
is(states($standby, qw(blobs events)), '', '... so it gets its turn');

done_testing();
