# Makes a server's calls on a store's files fail, hang or crash it, and lists
# them.  faults.c does the work, in every program started after load_faults().
#
# The calls are open, create, write, rename, unlink and sync.  The actions are:
#
#   EIO, ENOSPC, ...          fail with that error
#   hang                      block until the fault is lifted, deaf to signals
#   kill_before, kill_after   SIGKILL the process, and so crash the server
#   keep, keep_and_hang       let undo_unsynced() undo the unlink or rename; the
#                             second then blocks for good
#
# The call sync_folder is a sync of a folder only, and extend a write that grows a
# file anywhere, such as a table's.  They can only fail.
package ReclaimTest::Faults;

use strict;
use warnings;

use Carp     qw(croak);
use Errno    ();
use Exporter qw(import);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);

use ReclaimTest;

## no critic (ProhibitAutomaticExportation)
our @EXPORT = qw(load_faults set_faults add_fault file_calls marker_writes wait_for_call undo_unsynced);
## use critic

my $control;

# Call it before start_node().
sub load_faults
{
	my $library = compile_c('regress/lib/faults.c', qw(-shared -fPIC));

	$control = make_folder('faults');
	mkdir "$control/kept";
	set_faults();
	## no critic (RequireLocalizedPunctuationVars)
	@ENV{qw(LD_PRELOAD PG_RECLAIM_FAULTS)} = ($library, $control);

	# A sanitized agent must accept a library that is loaded before ASan's.
	$ENV{ASAN_OPTIONS} .= ':verify_asan_link_order=0';
	## use critic
	return;
}

# Replaces the faults in force, and forgets the calls so far.  Each fault is
# [call, action, path]; a folder's path covers all that is under it.
sub set_faults
{
	my @faults = @_;
	my $rules = '';

	for my $fault (@faults)
	{
		my ($call, $action, $path) = @$fault;

		$action = Errno->can($action)->() if $action =~ /^E/;
		$rules .= "$call $action $path\n";
	}
	for my $file ([ log => '' ], [ rules => $rules ])
	{
		append_to_file("$control/draft", $file->[1]);
		rename "$control/draft", "$control/$file->[0]"
		  or croak "cannot set the faults: $!";
	}
	return;
}

# Puts one more before those in force, and forgets no call.
sub add_fault
{
	my $fault = shift;

	append_to_file("$control/draft", "@$fault\n" . slurp_file("$control/rules"));
	return rename "$control/draft", "$control/rules";
}

# Returns the calls of the given kinds that were begun under a folder since
# set_faults(), in order: "unlink old/1.log", "sync old", "sync .".  Those that
# update the marker are left out.
sub file_calls
{
	my ($folder, @kinds) = @_;
	my $kind = join '|', @kinds;
	my $draft = qr{\Q$folder\E/\.pg_reclaim\.new\n};
	my $log = slurp_file("$control/log") =~
	  s{^rename $draft(?:sync \Q$folder\E\n)?|^\w+ $draft}{}gmr;

	return map { m{^($kind) \Q$folder\E(?:/(.*))?$} ? "$1 " . ($2 // '.') : () }
	  split /\n/, $log;
}

# As a loss of power would: empties each marker that was written and not
# synced, and undoes each kept unlink and rename whose folder was not synced.
# Returns how many things it has undone.
sub undo_unsynced
{
	my (%written, %replaced);

	for my $line (split /\n/, slurp_file("$control/log"))
	{
		my ($call, $path, $folder) = $line =~ m{^(\w+) ((.*)/.*)} or next;

		$written{$path} = 1 if $call eq 'write';
		$replaced{$folder}{$path} = 1 if $call eq 'unlink';
		if ($call eq 'rename')
		{
			$written{"$folder/.pg_reclaim"} = delete $written{$path};
			$replaced{$folder}{"$folder/.pg_reclaim"} = 1;
		}
		delete $_->{$path} for $call eq 'sync' ? (\%written, \%replaced) : ();
	}
	my @emptied = grep { $written{$_} && m{/\.pg_reclaim[^/]*$} && truncate $_, 0 } keys %written;
	my @restored = grep { (m{/\.pg_reclaim$} || !-e) && rename "$control/kept/" . tr{/}{%}r, $_ } map { keys %$_ } values %replaced;

	unlink glob "'$control'/kept/*";
	return @emptied + @restored;
}

# How often a marker has been replaced under a folder since set_faults()
sub marker_writes
{
	my $folder = shift;

	return scalar grep { m{^rename \Q$folder\E/} } split /\n/, slurp_file("$control/log");
}

sub wait_for_call
{
	my ($folder, $kind) = @_;

	return wait_until(sub { scalar file_calls($folder, $kind) },
		"$kind in $folder");
}

1;
