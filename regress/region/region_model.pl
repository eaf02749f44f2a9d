# Random flushes, compactions and half-finished merges, against a model of which
# region reads which file.  The store must hold exactly the files that are read.
use strict;
use warnings;

use List::Util qw(shuffle);
use ReclaimTest;
use Test::More;

my $node = start_node('main', settings => { 'pg_reclaim.enabled' => 'off' });
my $folder = make_store($node, 'files');
my $db = session($node);
srand 7;

# In key order.  "files" maps each key to whether it is a reference.
my @regions = map { { name => "r$_", files => {} } } 1 .. 30;
my ($files, $merges, $rollbacks, $refusals) = (0) x 4;
my @wrong;

$db->query(
	q{SELECT keyspace_create('k', 'files');
	  SELECT region_create('k', 'r' || n, int4send(n), int4send(n + 1))
	  FROM generate_series(1, 30) n});

# Returns whether the model lets it through.
sub expect
{
	my ($is_allowed, $call) = @_;
	my $error = $db->messages("SELECT $call");

	push @wrong, "$call: $error" if $is_allowed ? $error : $error !~ /ERROR:  55/;
	$refusals++ if !$is_allowed;
	return $is_allowed;
}

sub write_file
{
	my ($region, @inputs) = @_;
	my $key = 'f' . ++$files;
	my $steps = $region->{merge} ? $region->{merge}{steps} : 0;
	my $call = @inputs
	  ? "region_compacted('k', '$region->{name}', 'cf', '{" . join(',', @inputs) . "}',"
	  : "region_add_file('k', '$region->{name}', 'cf',";

	return if !expect($steps < ($region->{closes_at} // 1), "$call '$key', 10)");
	write_files($folder, $key);
	delete @{ $region->{files} }{@inputs};
	$region->{files}{$key} = 0;
	return;
}

sub compact
{
	my $region = shift;
	my @keys = shuffle(sort keys %{ $region->{files} });

	return write_file($region, grep { rand() < 0.7 } @keys);
}

sub begin_merge
{
	my $first = int rand $#regions;
	my @pair = @regions[ $first, $first + 1 ];
	my $merge = { name => "m$files.$rollbacks.$first", steps => 0, pair => \@pair };
	my $is_allowed =
	  !grep { $_->{merge} || grep { $_ } values %{ $_->{files} } } @pair;

	$merge->{name} .= ".$merges";
	return
	  if !expect($is_allowed,
		"region_merge('k', '$pair[0]{name}', '$pair[1]{name}', false, '$merge->{name}', true)");
	$merge->{id} = $db->query('SELECT max(merge) FROM reclaim.merges');
	@{ $pair[0] }{qw(merge closes_at)} = ($merge, 3);
	@{ $pair[1] }{qw(merge closes_at)} = ($merge, 5);
	return;
}

sub move_merge
{
	my $merge = shift;
	my @pair = @{ $merge->{pair} };

	if (rand() < 0.15)
	{
		expect(1, "region_merge_rollback($merge->{id})");
		delete $_->{merge} for @pair;
		$rollbacks++;
		return;
	}
	my $count = 1 + int rand 4;
	$count++ if $merge->{steps} + $count == 8;
	expect(1, "region_merge_step($merge->{id}) FROM generate_series(1, $count)");
	return if ($merge->{steps} += $count) < 8;

	my $merged = {
		name => $merge->{name},
		files => { map { $_ => 1 } map { keys %{ $_->{files} } } @pair } };
	@regions = map { $_ == $pair[0] ? $merged : $_ == $pair[1] ? () : $_ } @regions;
	$merges++;
	return;
}

sub compare
{
	my (@read, @keys);

	for my $region (@regions)
	{
		my @own = keys %{ $region->{files} };

		push @keys, @own;
		push @read, map { "$region->{name}|$_|$region->{files}{$_}" } @own;
	}
	$db->query('CALL reclaim_run()');
	is_deeply(
		[   [ sort(list_files($folder)) ],
			[   sort split /\n/,
				$db->query(
					'SELECT region, key, (parent IS NOT NULL)::int FROM reclaim.region_files')
			],
			$db->query(q{SELECT * FROM reclaim_verify('files')}) ],
		[ [ sort @keys ], [ sort @read ], '' ],
		'the store and the regions match the model');
	return;
}

for my $turn (1 .. 500)
{
	my $region = $regions[ rand @regions ];
	my $dice = rand;

	if    ($dice < 0.45)     { $dice < 0.2 ? write_file($region) : compact($region) }
	elsif ($region->{merge}) { move_merge($region->{merge}) }
	elsif (@regions > 1 && $dice < 0.7) { begin_merge() }
	compare() if $turn % 50 == 0;
}
is_deeply(\@wrong, [], 'each call went through, or was refused, as the model says');
ok($merges > 5 && $rollbacks > 5 && $refusals > 5,
	"there were $merges merges, $rollbacks rollbacks and $refusals refusals");
$db->quit;

done_testing();
