# Random journals in partitioned tables, compacted, crashed and read meanwhile.
# Whenever it is read, replaying the table must give the live records.
use strict;
use warnings;

use List::Util qw(any);
use ReclaimTest;
use Test::More;

my $ROWS = 8;    # to a partition
my $node = start_node('main', preload => 1,
	settings => { 'pg_reclaim.enabled' => 'off', 'pg_reclaim.naptime' => '20ms', client_min_messages => 'warning' });
my $db = session($node);

sub apply_to
{
	my ($records, $op, $id, $value) = @_;

	if    ($op eq 'delete') { delete $records->{$id} }
	elsif ($op eq 'update') { $records->{$id} .= "+$value" }
	else                    { $records->{$id} = $value }
	return;
}

sub replays
{
	my ($journal, $session) = @_;
	my %records;

	apply_to(\%records, split /\|/)
	  for split /\n/, ($session // $db)->query("SELECT op, id, seq FROM $journal->{name} ORDER BY seq");
	return eq_hash(\%records, $journal->{live});
}

sub create_journal
{
	my ($name, $type, $ids, $partitions) = @_;

	$db->query(<<"SQL");
CREATE TABLE $name (seq bigint PRIMARY KEY, id $type, op text) PARTITION BY RANGE (seq);
SELECT format('CREATE TABLE ${name}_%s PARTITION OF $name FOR VALUES FROM (%s) TO (%s)', n, n * $ROWS, (n + 1) * $ROWS)
FROM generate_series(0, $partitions) n \\gexec
SELECT reclaim_store_create('${name}_store', 'partitions', '$name', grace => '0');
SELECT journal_create('$name', '${name}_store', 'id', 'op', options => '{"compact_live_share": 0.5}')
SQL
	return { name => $name, ids => $ids, log => [], live => {} };
}

sub insert
{
	my ($journal, @entries) = @_;
	my @rows;

	for my $entry (@entries)
	{
		my $seq = @{ $journal->{log} };

		push @{ $journal->{log} }, $entry;
		apply_to($journal->{live}, @$entry, $seq);
		push @rows, "($seq, '$entry->[1]', '$entry->[0]')";
	}
	$db->query("INSERT INTO $journal->{name} VALUES " . join ', ', reverse @rows);
	return;
}

# Low ids are the busiest, so that some records live long.
sub insert_randomly
{
	my ($journal, $count) = @_;
	my %live = %{ $journal->{live} };
	my @entries;

	for (1 .. $count)
	{
		my $id = $journal->{ids}[ rand()**4 * @{ $journal->{ids} } ];
		my @ops = exists $live{$id} ? qw(delete delete delete delete update put) : qw(add add put);

		push @entries, [ $ops[ rand @ops ], $id ];
		apply_to(\%live, @{ $entries[-1] }, 0);
	}
	return insert($journal, @entries);
}

# The partitions with rows that the two criteria keep
sub kept_by_model
{
	my $log = shift;
	my $current = int($#$log / $ROWS);
	my (%shares, @uncancelled, @targets, @kept);

	for my $seq (0 .. $current * $ROWS - 1)
	{
		my ($op, $id, $n) = (@{ $log->[$seq] }, int($seq / $ROWS));
		my @hit = $op eq 'delete' || $op eq 'put' ? @{ delete $shares{$id} // [] } : ();

		$uncancelled[$_]-- for @hit;
		push @{ $targets[$n] }, @hit;
		next if $op eq 'delete';
		push @{ $shares{$id} }, $n;
		$uncancelled[$n]++;
	}
	for my $n (0 .. $current - 1)
	{
		$kept[$n] = $uncancelled[$n] || any { $kept[$_] } @{ $targets[$n] // [] };
	}
	return join ' ', (grep { $kept[$_] } 0 .. $#kept), $current;
}

sub crash
{
	$db->quit;
	$node->stop('immediate');
	$node->start;
	$db = session($node);
	return;
}

# An old snapshot holds the rewrite just before its swap.
sub crash_in_compaction
{
	my $journal = shift;
	my ($reader, $compactor) = (session($node), session($node));

	$reader->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
	$compactor->start("CALL journal_compact('$journal->{name}')");
	wait_for_sql($node, 'SELECT bool_or(complete_xid IS NOT NULL) FROM reclaim.rewrite');
	ok(replays($journal, $reader), "$journal->{name} is the same in an old snapshot");
	$db->query('CHECKPOINT');
	crash();
	$compactor->reply;
	$_->quit for $reader, $compactor;
	return;
}

sub check_end
{
	my ($journal, @wrong) = @_;
	my $name = $journal->{name};

	is_deeply(\@wrong, [], "$name agrees with the model");
	is($db->query("SELECT * FROM reclaim_verify('${name}_store')"), '', "$name breaks no invariant");
	insert($journal, map { [ 'delete', $_ ] } sort keys %{ $journal->{live} }) if %{ $journal->{live} };
	$db->query("INSERT INTO $name VALUES (" . (@{ $journal->{log} } + $ROWS) . ", NULL, 'last')");
	$db->query("CALL reclaim_run('${name}_store')");
	is($db->query("SELECT op FROM $name"), 'last', "$name leaks nothing");
	$db->query("SELECT reclaim_forget('$name')");
	return;
}

sub run_seed
{
	my ($seed, $type, $id, $compacts) = @_;
	my $journal = create_journal("seed$seed", $type, [ map { $id->() } 1 .. 12 ], 30);
	my $name = $journal->{name};
	my @wrong;

	srand $seed;
	$db->query("SELECT reclaim_alter('$name', 'compact_min_segments', '1000')");
	for my $round (1 .. 12)
	{
		insert_randomly($journal, 10 + int rand 8);
		$db->query("SELECT journal_unseal('$name', min(segment)) FROM reclaim.journal_segments HAVING count(*) > 0")
		  if $round % 5 == 0;
		$db->query("CALL reclaim_run('${name}_store')");
		crash_in_compaction($journal) if $compacts && $round == 4;
		$db->query("CALL journal_compact('$name')") if $compacts && $round > 4 && rand() < 0.5;

		push @wrong, "replay in round $round" if !replays($journal);
		push @wrong, "partitions in round $round" if !$compacts && kept_by_model($journal->{log}) ne $db->query(
			"SELECT string_agg(n::text, ' ' ORDER BY n) FROM (SELECT DISTINCT seq / $ROWS FROM $name) p (n)");
	}
	cmp_ok($db->query("SELECT count(*) FROM $name"), '<', @{ $journal->{log} } / ($compacts ? 3 : 1), "$name shrank");
	return check_end($journal, @wrong);
}

run_seed(1, 'bigint', sub { $_ - 6 }, 0);
run_seed(2, 'text', sub { "key $_" }, 0);
run_seed(3, 'int', sub { $_ * 1_000_003 }, 1);
run_seed(4, 'text', sub { "key $_" . 'x' x 1500 }, 1);

# The worker seals, reads, compacts and drops by itself, while rows come and are read.
srand 5;
my $journal = create_journal('busy', 'numeric', [ 1 .. 30 ], 50);
my @wrong;
$db->query(q{SELECT reclaim_alter('busy', 'compact_min_segments', '3')});
$db->query('ALTER SYSTEM SET pg_reclaim.enabled = on; SELECT pg_reload_conf()');
for my $round (1 .. 90)
{
	insert_randomly($journal, 4);
	crash() if $round == 60;
	push @wrong, "replay in round $round" if !replays($journal);
}
wait_until(
	sub {
		push @wrong, 'replay at the end' if !replays($journal);
		return $db->query('SELECT count(*) < 120 FROM busy') eq 't';
	},
	'the worker to compact');
$db->query('ALTER SYSTEM SET pg_reclaim.enabled = off; SELECT pg_reload_conf()');
wait_for_sql($node, q{SELECT count(*) = 0 FROM pg_stat_activity WHERE backend_type = 'pg_reclaim worker'});
check_end($journal, @wrong);

# A restored copy reads its partitions again: an enum's hash does not survive a dump.
$db->query(q{CREATE TYPE colour AS ENUM ('red', 'green', 'blue')});
$journal = create_journal('dumped', 'colour', [qw(red green blue)], 6);
insert($journal, ([ 'put', 'red' ]) x ($ROWS + 1), [ 'add', 'green' ], ([ 'put', 'blue' ]) x $ROWS);
$db->query(q{CALL reclaim_run('dumped_store'); CREATE DATABASE copy});
my $dump = make_folder() . '/dump';
$node->command_ok([ qw(pg_dump -f), $dump, 'postgres' ], 'it is dumped');
$node->command_ok([ qw(psql -Xq -v ON_ERROR_STOP=1 -f), $dump, 'copy' ], 'and restored');
$db->quit;
$db = session($node, database => 'copy');
$db->query(q{SELECT reclaim_store_adopt('dumped_store')});
check_end($journal);

$db->quit;
done_testing();
