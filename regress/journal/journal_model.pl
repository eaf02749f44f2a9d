# Random journals with transactions, written to real files, compacted and crashed.
#
# After each pass, replaying the files must give the live records and the
# unfinished transactions.  Until a journal is compacted, the files left must
# also be exactly those that a naive model of the rule keeps.
use strict;
use warnings;

use List::Util qw(any);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use ReclaimTest;
use ReclaimTest::Faults;
use Storable qw(dclone);
use Test::More;

load_faults();
my $node = start_node('main', settings => { 'pg_reclaim.enabled' => 'off', restart_after_crash => 'on' });
my $db;

sub connect_again
{
	$db = session($node);
	$db->query('SET client_min_messages = warning');
	return;
}

# An entry is [op, id, value, tx, segment's number], with NULL for no id or tx.
sub is_end { return shift->[0] =~ /^(?:commit|rollback)$/ }

# Returns the entries that take effect with this one.
sub effects
{
	my ($pending, $entry) = @_;
	my ($op, undef, undef, $tx) = @$entry;

	return $entry if $tx eq 'NULL';
	push @{ $pending->{$tx} }, $entry;
	return if !is_end($entry);
	my @own = @{ delete $pending->{$tx} };
	return if $op eq 'rollback';
	return (grep { $_->[0] =~ /add|update|put/ } @own), grep { $_->[0] eq 'delete' } @own;
}

# Applies an entry, and returns false if the journal would refuse it.
sub apply_to
{
	my ($state, $entry) = @_;
	my $records = $state->{records};
	my $is_valid = 1;

	for my $effect (effects($state->{pending}, $entry))
	{
		my ($op, $id, $value) = @$effect;

		$is_valid = 0 if $op ne 'put' && ($op eq 'add') == exists $records->{$id};
		if    ($op eq 'delete')         { delete $records->{$id} }
		elsif ($op ne 'update')         { $records->{$id} = $value }
		elsif (exists $records->{$id}) { $records->{$id} .= "+$value" }
	}
	return $is_valid;
}

sub describe
{
	my ($records, $pending) = @{ +shift }{qw(records pending)};

	return join ' ', (map { "$_=$records->{$_}" } sort keys %$records),
	  map { "tx$_:" . join ',', map { $_->[2] } @{ $pending->{$_} } } sort keys %$pending;
}

# The numbers of the segments that the two criteria keep, from every entry.
sub kept_by_model
{
	my $log = shift;
	my (%shares, %pins, %pending, @uncancelled, @targets);
	my $cancel = sub {
		my $by = shift;
		$uncancelled[$_]-- for $by < $#$log ? @_ : ();
		push @{ $targets[$by] }, grep { $_ != $by } @_;
	};

	for my $entry (map { @$_ } @$log)
	{
		my ($tx, $n) = @$entry[ 3, 4 ];

		if    (is_end($entry)) { $cancel->($n, keys %{ delete $pins{$tx} }) }
		elsif ($tx ne 'NULL')  { $uncancelled[$n]++ if !$pins{$tx}{$n}++ }
		for my $effect (effects(\%pending, $entry))
		{
			my ($op, $id, undef, undef, $holder) = @$effect;

			$cancel->($holder, @{ delete $shares{$id} // [] }) if $op eq 'delete' || $op eq 'put';
			next if $op eq 'delete';
			push @{ $shares{$id} }, $holder;
			$uncancelled[$holder]++;
		}
	}

	my %kept = map { $_ => 1 } 0 .. $#$log;
	my $can_go = sub { $_ < $#$log && !$uncancelled[$_] && !any { $kept{$_} } @{ $targets[$_] // [] } };
	while (my @going = grep { $can_go->() } keys %kept) { delete @kept{@going} }
	my @kept = sort { $a <=> $b } keys %kept;
	return @kept;
}

sub name_of { return sprintf '%05d.log', shift }

sub read_segment
{
	my ($journal, $name) = @_;
	return map { [split] } split /\n/, slurp_file("$journal->{folder}/$name");
}

sub write_segment
{
	my ($journal, $name, @entries) = @_;

	append_to_file("$journal->{folder}/$name", join '', map { "@$_\n" } @entries);
	return;
}

sub segments_where
{
	my ($journal, $condition) = @_;

	return split /\n/, $db->query("SELECT segment FROM reclaim.journal_segments"
		  . " WHERE journal = '$journal->{name}' AND $condition ORDER BY place, created_at");
}

sub replay
{
	my ($journal, @names) = @_;
	my $state = { records => {}, pending => {} };

	apply_to($state, $_) for map { read_segment($journal, $_) } @names;
	return $state;
}

sub random_entry
{
	my $journal = shift;
	my ($state, $ids) = @$journal{qw(state ids)};
	my $id = $ids->[ rand @$ids ];
	my @ops = exists $state->{records}{$id} ? qw(delete delete delete delete update put) : qw(add add put);
	my $tx = rand() < $journal->{tx_share} ? 1 + int rand 2 : 'NULL';
	my @rest = (++$journal->{value}, $tx, $#{ $journal->{log} });

	if ($state->{pending}{$tx} && rand() < 0.5)
	{
		my $commit = [ 'commit', 'NULL', @rest ];
		return rand() < 0.9 && apply_to(dclone($state), $commit) ? $commit : [ 'rollback', 'NULL', @rest ];
	}
	return [ 'prepare', 'NULL', @rest ] if $tx ne 'NULL' && rand() < 0.1;
	return [ $ops[ rand @ops ], $id, @rest ];
}

# Writes a batch to the open segment and reports it, sometimes in a retry that
# overlaps what was reported before, or first in a transaction that rolls back.
sub write_batch
{
	my ($journal, @batch) = @_;
	my $open = $journal->{log}[-1];
	my $segment = name_of($#{ $journal->{log} });
	my $first = rand() < 0.2 ? int rand(@$open + 1) : @$open;

	write_segment($journal, $segment, @batch);
	push @$open, @batch;

	my @sent = @$open[ $first .. $#$open ];
	my $column = sub { my $n = shift; join ',', map { $_->[$n] } @sent };
	my $call = sprintf q{SELECT journal_append('%s', '%s', '{%s}', '{%s}', '{%s}', '{%s}', %d);},
	  $journal->{name}, $segment, $column->(0), $column->(1), join(',', (10) x @sent), $column->(3), $first;
	$db->query(rand() < 0.1 ? "BEGIN; $call ROLLBACK; $call" : $call);
	return;
}

# What the manual tells a writer to keep.  Replaced records are left in.
sub entries_to_keep
{
	my ($journal, @plan) = @_;
	my (@kept, %copied, @entries, %last_end);

	for my $input (@plan)
	{
		my %ids = map { $_ => 1 } $input->[1] =~ /-?\d+/g;
		my %txs = map { $_ => 1 } $input->[2] =~ /\d+/g;

		for my $entry (read_segment($journal, $input->[0]))
		{
			$last_end{ $entry->[3] } = @entries if is_end($entry);
			push @entries, [ $entry, $ids{ $entry->[1] } && $entry->[0] ne 'delete', $txs{ $entry->[3] } ];
		}
	}
	for my $n (0 .. $#entries)
	{
		my ($entry, $is_live, $is_unfinished) = @{ $entries[$n] };
		my $tx = $entry->[3];

		if (is_end($entry)) { push @kept, $entry if delete $copied{$tx} }
		elsif ($is_live || $is_unfinished && $n > ($last_end{$tx} // -1))
		{
			push @kept, $entry;
			$copied{$tx} = 1;
		}
	}
	return @kept;
}

# Writes an output, and returns the call that would report it.
sub start_compaction
{
	my $journal = shift;
	my @plan = map { [ split /\|/ ] } split /\n/,
	  $db->query("SELECT segment, record_ids, txs, as_of FROM journal_compaction_plan('$journal->{name}', true)");
	my $output = 'out' . ++$journal->{value};

	return if !@plan;
	write_segment($journal, $output, entries_to_keep($journal, @plan));
	return {
		output => $output,
		call => sprintf(q{SELECT journal_compacted('%s', '{%s}', '%s', %s)},
			$journal->{name}, join(',', map { $_->[0] } @plan), $output, rand() < 0.9 ? $plan[0][3] : 'NULL')
	};
}

sub finish_compaction
{
	my ($journal, $compaction) = @_;
	my $error = $db->messages($compaction->{call});

	die "$compaction->{call}: $error" if $error && $error !~ /55000: cannot compact/;
	unlink "$journal->{folder}/$compaction->{output}" if $error;
	$journal->{ $error ? 'stale' : 'compactions' }++;
	return;
}

# Kills the server at the unlink of one of the files that are due.
sub crash_in_purge
{
	my $journal = shift;
	my @due = segments_where($journal, q{state <> 'live'});

	return if !@due;
	set_faults([ 'unlink', rand() < 0.5 ? 'kill_before' : 'kill_after', "$journal->{folder}/$due[rand @due]" ]);
	like($db->messages('CALL reclaim_purge()'), qr/server closed|connection/, "$journal->{name} crashes");
	set_faults();
	$db->quit;
	wait_for_sql($node, 'SELECT true');
	connect_again();
	return 1;
}

sub check_pass
{
	my ($journal, $crash) = @_;
	my ($name, $folder) = @$journal{qw(name folder)};
	my $foreseen = $db->query("SELECT count(*) FROM journal_reclaim('$name', true)");
	my @wrong;

	push @wrong, 'explain one key' if $db->query(<<"SQL") != 0;
WITH whole AS (SELECT key, hold, holder, detail, hint FROM reclaim_explain('$name')),
     each AS (SELECT e.key, hold, holder, detail, hint
              FROM (SELECT DISTINCT key FROM whole) k, reclaim_explain('$name', k.key) e)
SELECT count(*) FROM ((TABLE whole EXCEPT TABLE each) UNION ALL (TABLE each EXCEPT TABLE whole)) difference
SQL
	push @wrong, 'dry run' if $foreseen != $db->query("SELECT count(*) FROM journal_reclaim('$name')");
	$journal->{deleted} += $foreseen;
	if ($crash && crash_in_purge($journal))
	{
		my $left = replay($journal, grep { -e "$folder/$_" } segments_where($journal, 'true'));

		$journal->{crashes}++;
		push @wrong, 'resurrection' if any { !exists $journal->{state}{records}{$_} } keys %{ $left->{records} };
	}
	$db->query("CALL reclaim_run('$name')");

	my @live = segments_where($journal, q{state = 'live'});
	my $files = join ' ', grep { !$journal->{outputs}{$_} } list_files($folder);
	push @wrong, 'files' if $files ne join ' ', sort @live;
	push @wrong, 'model' if !$journal->{compactions} && $files ne join ' ', map { name_of($_) } kept_by_model($journal->{log});
	push @wrong, 'replay' if describe(replay($journal, @live)) ne describe($journal->{state});
	push @wrong, 'explain' if $files ne $db->query(
		"SELECT string_agg(DISTINCT key, ' ' ORDER BY key) FROM reclaim_explain('$name') WHERE hold <> 'pending'");
	return @wrong;
}

sub write_randomly
{
	my $journal = shift;
	my @batch;

	push @{ $journal->{log} }, [] if @{ $journal->{log}[-1] } && rand() < 0.6;
	for (0 .. rand 8)
	{
		push @batch, random_entry($journal);
		apply_to($journal->{state}, $batch[-1]);
	}
	write_batch($journal, @batch);
	return;
}

# With nothing live, at most one more compaction leaves nothing at all.
sub empty_out
{
	my $journal = shift;
	my ($name, $state) = @$journal{qw(name state)};

	write_batch($journal, (map { [ 'rollback', 'NULL', 0, $_, 0 ] } sort keys %{ $state->{pending} }),
		map { [ 'delete', $_, 0, 'NULL', 0 ] } sort keys %{ $state->{records} });
	$db->query("SELECT journal_seal('$name')");
	while (my $compaction = start_compaction($journal)) { $db->query($compaction->{call}) }
	$db->query("CALL reclaim_run('$name')");
	return;
}

sub run_seed
{
	my ($seed, %traits) = @_;
	my $name = "seed$seed";
	my $spread = (1, 7, 1_000_003)[ $seed % 3 ];
	my $journal = {
		name => $name, folder => make_store($node, $name), log => [ [] ], crashes => 0,
		ids => [ map { ($_ - 10) * $spread } 1 .. 9 + $seed % 6 * 6 ],
		state => { records => {}, pending => {} }, %traits };
	my (@wrong, @compactions);

	srand $seed;
	$db->query(qq{SELECT journal_create('$name', '$name', options => '{"compact_live_share": 0.5}')});
	for my $round (1 .. 160)
	{
		write_randomly($journal);
		finish_compaction($journal, shift @compactions) if @compactions && rand() < 0.5;
		push @compactions, start_compaction($journal) if $traits{compacts} && rand() < 0.15;
		next if rand() < 0.8;

		$journal->{outputs} = { map { $_->{output} => 1 } @compactions };
		push @wrong, map { "$_ in round $round" }
		  check_pass($journal, $traits{compacts} && $journal->{crashes} < int($round / 100));
	}
	finish_compaction($journal, $_) for @compactions;
	is_deeply(\@wrong, [], "$name agrees with the model");
	is($db->query("SELECT * FROM reclaim_verify('$name')"), '', "$name breaks no invariant");
	cmp_ok($journal->{ $traits{compacts} ? 'compactions' : 'deleted' }, '>', $traits{tx_share} > 0.5 ? 0 : 3, "$name made progress");

	empty_out($journal);
	is_deeply([ list_files($journal->{folder}) ], [], "$name leaks nothing");
	return;
}

connect_again();
my $seed = $ENV{SEED} // 0;
for my $compacts (0, 1)
{
	run_seed(++$seed, tx_share => $_, compacts => $compacts) for 0, 0.1, 0.3, 0.6;
}

$db->quit;
done_testing();
