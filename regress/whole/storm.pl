# All five rules at once, on every kind of store, under random faults and against
# independent models.  FAULTS and SEED change the run: see docs/internals/storm.md.
use strict;
use warnings;

use List::Util              qw(sum);
use PostgreSQL::Test::Utils qw(append_to_file);
use ReclaimTest;
use ReclaimTest::Azurite;
use ReclaimTest::Faults;
use ReclaimTest::Garage;
use ReclaimTest::Release;
use ReclaimTest::S3Faults;
use ReclaimTest::Storm;
use ReclaimTest::Storm::Archive;
use ReclaimTest::Storm::Bookie;
use ReclaimTest::Storm::Collection;
use ReclaimTest::Storm::Journal;
use ReclaimTest::Storm::Keyspace;
use ReclaimTest::Storm::LargeObjects;
use ReclaimTest::Storm::Nodes;
use ReclaimTest::Storm::Outbox;
use ReclaimTest::Storm::Posts;
use ReclaimTest::Storm::Retention;
use ReclaimTest::Storm::Servers;
use ReclaimTest::Storm::Table;
use ReclaimTest::Storm::TableJournal;
use ReclaimTest::Storm::Topic;
use ReclaimTest::Storm::Wal;
use ReclaimTest::Storm::Injector;
use Test::More;

my $FAULTS = $ENV{FAULTS} || 55;
my $SEED = $ENV{SEED} // 1;

need_program($_) for qw(garage azurite-blob);
my $release = ReclaimTest::Release->install;
my $azure = ReclaimTest::Azurite->start;
my $s3 = ReclaimTest::Garage->start;
my $proxy = ReclaimTest::S3Faults->start($s3);
load_faults();
my $servers = ReclaimTest::Storm::Servers->new;
my $volume = make_folder('volume');

sub model
{
	my ($class, $kind) = @_;
	my $name = lc "${class}_$kind";
	my %store = (
		directory => [ folder => "$volume/$name" ],
		s3 => [ s3 => $s3, endpoint => $proxy->endpoint ],
		azure => [ s3 => $azure, endpoint => $azure->endpoint ],
		external => [ folder => make_folder() . "/$name", has_agent => 1 ],
		database => [],
		partitions => []);

	return "ReclaimTest::Storm::$class"->new(name => $name, servers => $servers, @{ $store{$kind} });
}

# It starts on the last release, with the models that go on through an upgrade.
srand $SEED;
my $storm = ReclaimTest::Storm->new(
	$servers,
	(map { (model($_, 'directory'), model($_, 's3')) } qw(Journal Wal Topic Collection)),
	model('Bookie', 'directory'),
	model('Outbox', 'partitions'));

$storm->round for 1 .. 20;
$release->upgrade_files;
$servers->restart_standby;
$storm->round(during => sub { $servers->restart });
$storm->round for 1 .. 10;
my $updater = $servers->connection;
$storm->round(during => sub { $updater->start('ALTER EXTENSION pg_reclaim UPDATE') });
is($updater->reply->{message}, undef, 'the update goes through beside the writers');

my ($posts, $nodes, $retention) = (model('Posts', 'directory'), model('Nodes', 'directory'), model('Retention', 'partitions'));
$storm->add_models(
	$posts, $nodes, $retention,
	(map { model('Keyspace', $_) } qw(directory s3)),
	(map { model($_, 'partitions') } qw(Table TableJournal)),
	model('Archive', 'directory'),
	model('Collection', 'azure'),
	model('Journal', 'external'),
	model('LargeObjects', 'database'));
my @models = $storm->models;
my $injector = ReclaimTest::Storm::Injector->new(
	storm => $storm,
	servers => $servers,
	volume => $volume,
	proxy => $proxy,
	migrations => [ $posts->migrations ],
	relays => [ $nodes->relays ]);

sub leftovers
{
	my @left = $servers->ask(q{SELECT keyspace || ': merge ' || merge FROM reclaim.merges WHERE outcome IS NULL});

	for my $model (@models)
	{
		$model->run_agent('--once') if $model->{has_agent};
		push @left, map { $model->name . ": $_" } $model->garbage;
	}
	push @left, $servers->ask(
		q{SELECT concat_ws(': ', store, suspension, last_error) FROM reclaim.status
		  WHERE condemned_objects > 0 OR suspension IS NOT NULL});
	return @left;
}

sub explanation
{
	return join "\n", $servers->ask(
		q{SELECT concat_ws(' | ', store, key, hold, holder, detail) FROM reclaim.stores, reclaim_explain(store)});
}

my $started = time;
my %injected;
my $survived = eval {
	for my $kind ($injector->random_kinds($FAULTS))
	{
		note "fault: $kind";
		$storm->round;
		$injector->inject($kind);
		$injected{$kind}++;
	}
	1;
};
my $trouble = $@;
ok($survived, "no loss and no unexpected error in $FAULTS faults (seed $SEED)") or die $trouble;
my $deleted_in_storm = sum map { $_->deleted } @models;

$storm->wind_down;
my $is_clean = eval { wait_until(sub { !leftovers() }) };
ok($is_clean, 'with no more faults, the worker alone deletes all garbage') or diag join "\n", leftovers(), explanation();
is_deeply([ $_->losses ], [], $_->name . ' has all that it needs') for @models;
is_deeply([ $servers->ask(q{SELECT concat_ws(' ', store, key, problem) FROM reclaim.stores, reclaim_verify(store) WHERE kind <> 'external'}) ],
	[], 'reclaim_verify finds nothing');
is_deeply([ $servers->alarms ], [], 'the logs show no internal error') or diag join "\n", $servers->alarms;
cmp_ok($deleted_in_storm, '>', 0, 'objects were deleted while the storm lasted') if $FAULTS >= 55;

my @report = (
	[ "faults, with seed $SEED", $FAULTS ],
	(map { [ "  $_", $injected{$_} // 0 ] } $injector->kinds),
	[ 'transactions committed', $storm->count('committed') ],
	(map { [ "transactions $_", $storm->count($_) ] } 'in doubt, committed', 'in doubt, lost'),
	[ 'returns to an older object, accepted', $storm->count('in time') ],
	[ 'returns to an older object, refused', $storm->count('refused') ],
	(map { [ "merges $_", $servers->ask("SELECT count(*) FROM reclaim.merges WHERE outcome = '$_'") ] }
		  qw(merged rolled_back)),
	[ 'tables converted', $retention->conversions ],
	[ 'checks of a store against its model', $storm->count('checks') ],
	[ 'objects deleted while the storm lasted', $deleted_in_storm ],
	[ 'objects deleted in all', sum map { $_->deleted } @models ],
	(map { [ '  ' . $_->name, $_->deleted ] } @models),
	[ 'seconds', time - $started ]);
append_to_file("$ENV{PG_RECLAIM_RESULTS}/storm.txt", join '', map { sprintf "%-50s %7d\n", @$_ } @report);

done_testing();
