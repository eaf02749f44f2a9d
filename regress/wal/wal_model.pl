# Random appends, flushes and holders from several connections, which commit in
# any order, against a model that follows every edit.  After each pass the files
# left must be exactly those that have an edit that is unflushed, in flight or
# retained.
use strict;
use warnings;

use List::Util qw(any max min);
use ReclaimTest;
use Test::More;

my $node = start_node('main', settings => { 'pg_reclaim.enabled' => 'off' });
my ($db, @writers) = map { session($node) } 0 .. 2;
$db->query('SET client_min_messages = error');

my @families = qw(x y z);

# The state of one run.  An edit is {region, family, seq, segment, state}, and
# its state is "in flight", "unflushed", "flushing" or "flushed".
my ($wal, $folder, $segment, $seq, @regions, @edits, @open, %flush, $holder, %there);

sub pick { my @choices = @_; return $choices[ rand @choices ] }
sub edits_of
{
	my ($region, $state) = @_;
	return grep { $_->{region} eq $region && $_->{state} eq $state } @edits;
}

sub new_edit
{
	my $edit = { region => pick(@regions), family => pick(@families), seq => ++$seq,
		segment => $segment, state => 'in flight' };
	push @edits, $edit;
	return $edit;
}

sub append_some
{
	my $writer = int rand @writers;
	my @new = map { new_edit() } 0 .. rand 4;
	my @arrays = map { my $field = $_; join ',', map { $_->{$field} } reverse @new } qw(region family seq);

	$writers[$writer]->query(($open[$writer] ? '' : 'BEGIN;')
		. (@new == 1
			? sprintf(q{SELECT wal_append('%s', '%s', '%s', '{%s}', %s)}, $wal, $segment, @arrays)
			: sprintf(q{SELECT wal_append_many('%s', '%s', '{%s}', '{%s}', '{%s}')}, $wal, $segment, @arrays)));
	push @{ $open[$writer] }, @new;
	return;
}

sub end_writer
{
	my $writer = shift // int rand @writers;
	my $commits = rand() < 0.9;

	return if !$open[$writer];
	$writers[$writer]->query($commits ? 'COMMIT' : 'ROLLBACK');
	$_->{state} = $commits ? 'unflushed' : 'undone' for @{ $open[$writer] };
	@edits = grep { $_->{state} ne 'undone' } @edits;
	$open[$writer] = undef;
	return;
}

# Below every edit that is still to be committed, so that ids tell edits apart
sub settled_seq
{
	return min($seq + 1, map { $_->{seq} } grep { $_->{state} eq 'in flight' } @edits) - 1;
}

sub start_or_end_flush
{
	my $region = pick(@regions);

	if (delete $flush{$region})
	{
		my $completes = rand() < 0.8;

		$db->query('SELECT wal_flush_' . ($completes ? 'complete' : 'abort') . "('$wal', '$region')");
		$_->{state} = $completes ? 'flushed' : 'unflushed' for edits_of($region, 'flushing');
		return;
	}

	my %named = map { $_ => 1 } rand() < 0.5 ? @families : pick(@families);
	my $list = keys %named > 1 ? 'NULL' : "'{" . join('', keys %named) . "}'";
	$_->{state} = 'flushing' for grep { $named{ $_->{family} } } edits_of($region, 'unflushed');
	$db->query("SELECT wal_flush_start('$wal', '$region', $list)");
	$flush{$region} = 1;
	return;
}

sub flushed_in_one_step
{
	my ($region, $through) = (pick(@regions), max(0, settled_seq() - int rand 10));

	$db->query("SELECT wal_flushed('$wal', '$region', $through)");
	$_->{state} = 'flushed'
	  for grep { $_->{seq} <= $through } map { edits_of($region, $_) } qw(unflushed flushing);
	return;
}

sub roll
{
	$there{ ++$segment } = 1;
	write_files($folder, $segment);
	$db->query("SELECT wal_roll('$wal', '$segment')");
	return;
}

sub move_holder
{
	my $from = defined $holder ? min($seq + 1, $holder + int rand 80) : $seq + 1;

	$holder = defined $holder && rand() < 0.3 ? undef : $from;
	$db->query(defined $holder ? "SELECT wal_retain('$wal', 'h', $holder)" : "SELECT wal_release('$wal', 'h')");
	return;
}

sub is_needed
{
	my $edit = shift;
	return $edit->{state} ne 'flushed' || (defined $holder && $edit->{seq} >= $holder);
}

# Ids cannot tell a flushed edit from a lower one of its family that came late.
sub is_shadowed
{
	my $edit = shift;
	return any {
		$_->{state} =~ /^(unflushed|flushing)$/ && $_->{seq} < $edit->{seq}
		  && $_->{region} eq $edit->{region} && $_->{family} eq $edit->{family}
	} @edits;
}

sub check_pass
{
	my ($round, $wrong) = @_;
	my %needed = map { $_ => 1 } $segment, map { $_->{segment} } grep { is_needed($_) } @edits;
	my %allowed = (%needed, map { $_->{segment} => 1 } grep { is_shadowed($_) } @edits);
	my $live = "SELECT key FROM reclaim.objects WHERE store = '$wal' AND state = 'live'";
	my $foreseen = $db->query("SELECT count(*) FROM wal_reclaim('$wal', true)");
	my $before = keys %there;

	# With writers open, a CALL would wait for them.
	$db->query((any { $_ } @open) ? "SELECT wal_reclaim('$wal')" : "CALL reclaim_run('$wal')");
	%there = map { $_ => 1 } split /\n/, $db->query($live);
	my $explained = $db->query(
		"SELECT count(DISTINCT key) FROM reclaim_explain('$wal') WHERE hold NOT IN ('pending', 'snapshot')");

	push @$wrong, "round $round released $_" for grep { !$there{$_} } sort keys %needed;
	push @$wrong, "round $round kept $_" for grep { !$allowed{$_} } sort keys %there;
	push @$wrong, "dry run in round $round" if $foreseen != $before - keys %there;
	push @$wrong, "explain in round $round" if $explained != keys %there;
	@edits = grep { $there{ $_->{segment} } } @edits;
	return;
}

for my $seed (1 .. 4)
{
	my @wrong;

	srand $seed;
	($wal, $segment, $seq, $holder) = ("wal$seed", 0, 0, undef);
	(@edits, %flush, %there) = ();
	@regions = map { "r$_" } 1 .. $seed * 2 - 1;
	$folder = make_store($node, $wal);
	$db->query("SELECT wal_create('$wal', '$wal')");

	# The first to name a region makes the others wait, and we have one thread.
	$db->query("SELECT wal_flush_start('$wal', '$_', '{x}'), wal_flush_abort('$wal', '$_')") for @regions;
	roll();

	for my $round (1 .. 700)
	{
		pick((\&append_some) x 4, (\&end_writer) x 4, (\&start_or_end_flush) x 4,
			(\&flushed_in_one_step) x 2, (\&roll) x 2, \&move_holder)->();
		check_pass($round, \@wrong) if rand() < 0.1;
	}
	end_writer($_) for 0 .. $#writers;
	check_pass('last', \@wrong);

	is_deeply(\@wrong, [], "seed $seed agrees with the model");
	is_deeply([ list_files($folder) ], [ sort keys %there ], "seed $seed has the files that are live");
	cmp_ok($segment - keys %there, '>', 30, "seed $seed deleted segments");
	is(sql($node, "SELECT * FROM reclaim_verify('$wal')"), '', "seed $seed verifies");
}

$_->quit for $db, @writers;
done_testing();
