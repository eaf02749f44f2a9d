# Garbage for tests of the purge and the worker.  Each store has a journal
# named STORE_journal.  Functions take the option "database" last.
package ReclaimTest::Garbage;

use strict;
use warnings;

use Exporter qw(import);

use ReclaimTest;

## no critic (ProhibitAutomaticExportation)
our @EXPORT = qw(make_journal make_garbage make_chain run_now);
## use critic

# Creates a store and its journal, and returns the folder.
sub make_journal
{
	my ($node, $store, %options) = @_;
	my $folder = make_store($node, $store, %options);

	sql($node, "SELECT journal_create('${store}_journal', '$store')", %options);
	return $folder;
}

# Writes segments that nothing needs, and that may go in any order.
sub make_garbage
{
	my ($node, $store, $folder, $keys, %options) = @_;
	my $appends = join '', map {
		"SELECT journal_append('${store}_journal', '$_', '{add,delete}', '{0,0}');"
	} @$keys;

	write_files($folder, @$keys);
	sql($node, "BEGIN; $appends SELECT journal_seal('${store}_journal'); COMMIT",
		%options);
	return;
}

# Writes segments of which the Nth adds record N and deletes record N - 1.  So
# each must outlive the one before, and only the last is needed.
sub make_chain
{
	my ($node, $store, $folder, $keys, %options) = @_;
	my $journal = "'${store}_journal'";
	my $appends = '';

	for my $n (1 .. @$keys)
	{
		my $segment = "'$keys->[$n - 1]'";

		$appends .= "SELECT journal_add($journal, $segment, $n);";
		$appends .= "SELECT journal_delete($journal, $segment, $n - 1);" if $n > 1;
	}
	write_files($folder, @$keys);
	sql($node, "BEGIN; $appends SELECT journal_seal($journal); COMMIT", %options);
	return;
}

# Calls reclaim_run(), and returns "objects|bytes|failures".
sub run_now
{
	my ($node, %options) = @_;

	return sql($node, 'CALL reclaim_run(NULL, NULL, NULL, NULL)', %options);
}

1;
