# Random journals, written to real files, against a naive model of the rule.
# After each pass the files left must be those that the model keeps, and
# replaying them must give the live records.
use strict;
use warnings;

use List::Util qw(any);
use ReclaimTest;
use Test::More;

my $node = start_node('main', settings => { 'pg_reclaim.enabled' => 'off' });
my $db = session($node);
$db->query('SET client_min_messages = warning');

# The segments that the two criteria keep, worked out from every record.
sub kept_by_model
{
	my $log = shift;
	my (%shares, @uncancelled, @targets, @kept);

	for my $n (0 .. $#$log - 1)
	{
		for my $entry (@{ $log->[$n] })
		{
			my ($op, $id) = @$entry;

			if ($op eq 'delete' || $op eq 'put')
			{
				for my $target (@{ delete $shares{$id} // [] })
				{
					$uncancelled[$target]--;
					push @{ $targets[$n] }, $target if $target != $n;
				}
			}
			next if $op eq 'delete';
			push @{ $shares{$id} }, $n;
			$uncancelled[$n]++;
		}
	}
	for my $n (0 .. $#$log - 1)
	{
		$kept[$n] = $uncancelled[$n] || any { $kept[$_] } @{ $targets[$n] // [] };
	}
	return (grep { $kept[$_] } 0 .. $#kept), $#$log;
}

sub apply_to
{
	my ($records, $op, $id, $value) = @_;

	if    ($op eq 'delete') { delete $records->{$id} }
	elsif ($op eq 'update') { $records->{$id} .= "+$value" }
	else                    { $records->{$id} = $value }
	return;
}

sub replay
{
	my $folder = shift;
	my %records;

	for my $name (list_files($folder))
	{
		open my $file, '<', "$folder/$name" or die "cannot read $name: $!";
		apply_to(\%records, split) while <$file>;
		close $file;
	}
	return \%records;
}

sub name_of { return sprintf '%05d.log', shift }

sub random_record
{
	my ($live, $ids, $value) = @_;
	my $id = $ids->[ rand @$ids ];
	my @ops = exists $live->{$id} ? qw(delete delete delete delete update put) : qw(add add put);

	return [ $ops[ rand @ops ], $id, $value ];
}

# Writes a batch to the open segment and reports it, sometimes in a retry that
# overlaps what was reported before, or first in a transaction that rolls back.
sub write_batch
{
	my ($journal, $folder, $log, @batch) = @_;
	my $segment = name_of($#$log);
	my $first = @{ $log->[-1] };

	open my $file, '>>', "$folder/$segment" or die "cannot write $segment: $!";
	print {$file} "@$_\n" for @batch;
	close $file or die "cannot write $segment: $!";
	push @{ $log->[-1] }, @batch;

	$first = int rand($first + 1) if rand() < 0.2;
	my @sent = @{ $log->[-1] }[ $first .. $#{ $log->[-1] } ];
	my $call = sprintf
	  q{SELECT journal_append('%s', '%s', '{%s}', '{%s}', first_position => %d);},
	  $journal, $segment, join(',', map { $_->[0] } @sent), join(',', map { $_->[1] } @sent),
	  $first;
	$db->query(rand() < 0.1 ? "BEGIN; $call ROLLBACK; $call" : $call);
	return;
}

sub run_seed
{
	my $seed = shift;
	my $folder = make_store($node, "store$seed");
	my @log = ([]);
	my (%live, @wrong);
	my ($value, $deleted) = (0, 0);

	srand $seed;
	my $spread = (1, 7, 1_000_003)[ $seed % 3 ];
	my @ids = map { ($_ - 10) * $spread } 1 .. 4 + $seed * 5;
	$db->query("SELECT journal_create('j$seed', 'store$seed')");

	for my $round (1 .. 200)
	{
		my @batch;

		push @log, [] if @{ $log[-1] } && rand() < 0.6;
		for (0 .. rand 8)
		{
			push @batch, random_record(\%live, \@ids, ++$value);
			apply_to(\%live, @{ $batch[-1] });
		}
		write_batch("j$seed", $folder, \@log, @batch);
		next if rand() < 0.8;

		my @before = list_files($folder);
		my $foreseen = $db->query("SELECT count(*) FROM journal_reclaim('j$seed', true)");
		$db->query("SELECT journal_reclaim('j$seed')") if rand() < 0.5;
		$db->query("CALL reclaim_run('store$seed')");
		my @after = list_files($folder);
		my $explained = $db->query(
			"SELECT string_agg(key, ' ' ORDER BY key) FROM reclaim_explain('store$seed') WHERE hold <> 'pending'");

		$deleted += @before - @after;
		push @wrong, "files in round $round" if "@after" ne join ' ', map { name_of($_) } kept_by_model(\@log);
		push @wrong, "dry run in round $round" if $foreseen != @before - @after;
		push @wrong, "explain in round $round" if $explained ne "@after";
		push @wrong, "replay in round $round" if !eq_hash(replay($folder), \%live);
	}
	is_deeply(\@wrong, [], "seed $seed agrees with the model");
	cmp_ok($deleted, '>', 10, "seed $seed deleted segments");
	return;
}

run_seed($_) for 1 .. 6;

$db->quit;
done_testing();
