# reclaim_verify() reports nothing that a purge or a writer beside it explains.
use strict;
use warnings;

use ReclaimTest;
use Test::More;

my $node = start_node('main', settings => { 'pg_reclaim.enabled' => 'off' });
my $folder = make_store($node, 'files');
my $verify = q{SELECT key, problem FROM reclaim_verify('files')};

sub write_old_files
{
	my @keys = @_;

	write_files($folder, @keys);
	utime 1e9, 1e9, map { "$folder/$_" } @keys;
	return;
}

write_old_files('kept', 'stray');
sql($node, q{SELECT journal_create('j', 'files'), journal_report('j', 'kept', 1)});

# Lets a verification list the store, and runs the change before it reads the
# records: the lock on their table stops it in between.
sub verify_around
{
	my $change = shift;
	my ($blocker, $verifier) = (session($node), session($node));

	$blocker->query('BEGIN; LOCK reclaim.object');
	$verifier->start($verify);
	wait_for_sql($node, 'SELECT pg_blocking_pids(' . $verifier->pid . q{) <> '{}'});
	$change->($blocker);
	$blocker->query('COMMIT');
	my $findings = $verifier->finish;
	$_->quit for $blocker, $verifier;
	return $findings;
}

write_old_files('dead');
sql($node, q{SELECT journal_report('j', 'dead', 0); SELECT journal_reclaim('j')});
is( verify_around(
		sub {
			unlink "$folder/dead";
			shift->query(q{WITH gone AS (DELETE FROM reclaim.object WHERE key = 'dead' RETURNING *)
			               INSERT INTO reclaim.total_change SELECT -1, -bytes, store_id, false FROM gone});
		}),
	'stray|orphan',
	'an object that is purged after the listing is no orphan');

is( verify_around(
		sub {
			write_files($folder, 'new');
			shift->query(q{SELECT journal_report('j', 'new', 1)});
		}),
	'stray|orphan',
	'an object that is written after the listing is not missing');

my $writer = session($node);
write_old_files('uncommitted');
$writer->query(q{BEGIN; SELECT journal_report('j', 'uncommitted', 1)});
is(sql($node, $verify), 'stray|orphan', 'a report that has not committed counts');
$writer->query(q{PREPARE TRANSACTION 'report'});
is(sql($node, $verify), 'stray|orphan', 'so does a prepared one');
$writer->query(q{ROLLBACK PREPARED 'report'});
is(sql($node, $verify), "stray|orphan\nuncommitted|orphan", 'a rolled-back one does not');
unlink "$folder/uncommitted";

write_old_files('growing');
is( verify_around(
		sub {
			my $second = time;

			wait_until(sub { time > $second }, 'the next second');
			utime time, time, "$folder/growing";
		}),
	'stray|orphan',
	'a file that is still being written is no orphan');
unlink "$folder/growing";

# The real purge, in many batches, and verifications for as long as it runs.
my @garbage = map { "many/$_" } 1 .. 9000;
write_old_files(@garbage);
sql($node,
	q{SELECT count(journal_report('j', 'many/' || n, 0)) FROM generate_series(1, 9000) n;
	  SELECT count(*) FROM journal_reclaim('j');
	  SELECT reclaim_alter('files', 'wait_for_snapshots', 'false')});
my $verifier = session($node);
my %seen;
$writer->start('CALL reclaim_purge()');
wait_until(
	sub {
		$seen{ $verifier->query($verify) }++;
		return $verifier->query(q{SELECT count(*) FROM reclaim.objects WHERE key LIKE 'many/%'}) == 0;
	},
	'the purge');
$writer->finish;
is_deeply([ keys %seen ], ['stray|orphan'], 'a running purge causes no finding');

$_->quit for $writer, $verifier;
done_testing();
