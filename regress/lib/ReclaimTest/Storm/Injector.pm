# The storm's faults.  Each runs rounds of the workload, and says whether it hit
# anything: one that missed does not count, and is tried again.
package ReclaimTest::Storm::Injector;

use strict;
use warnings;

use List::Util  qw(any shuffle);
use Time::HiRes qw(sleep);

use ReclaimTest;
use ReclaimTest::Faults;
use ReclaimTest::S3Faults qw(STALL s3_error);

# How long a store stays broken if nothing touches it
use constant MAX_ROUNDS => 10;

# Name, share of a deck of 55, method, arguments
my @KINDS = (
	[ 'writer cancelled', 5, \&signal_writer, 'INT' ],
	[ 'writer terminated', 5, \&signal_writer, 'TERM' ],
	[ 'commit cancelled while it waits for the standby', 3, \&cancel_commits ],
	[ 'reclaim_run cancelled', 6, \&signal_caller, 'INT' ],
	[ 'reclaim_run terminated', 5, \&signal_caller, 'TERM' ],
	[ 'worker cancelled', 4, \&signal_process, 'INT', 'pg_reclaim worker' ],
	[ 'worker terminated', 4, \&signal_process, 'TERM', 'pg_reclaim worker' ],
	[ 'launcher terminated', 1, \&signal_process, 'TERM', 'pg_reclaim launcher' ],
	[ 'crash: worker killed', 1, \&signal_process, 'KILL', 'pg_reclaim worker' ],
	[ 'crash: writer killed', 1, \&signal_writer, 'KILL' ],
	[ 'crash: killed at an unlink or a sync', 2, \&crash_in_store ],
	[ 'crash: immediate shutdown', 1, \&restart ],
	[ 'loss of power', 2, \&lose_power ],
	[ 'failover', 1, \&fail_over, \&promote ],
	[ 'failover, and a crash in the take-over', 1, \&fail_over, \&promote_and_crash ],
	[ 'directory: I/O error', 3, \&break_directory, 'EIO', [qw(open unlink sync)] ],
	[ 'directory: hang', 1, \&break_directory, 'hang', [qw(unlink sync)] ],
	[ 'directory: full volume', 3, \&break_directory, 'ENOSPC', [qw(create write)] ],
	[ 'database: full disk', 1, \&fill_disk ],
	[ 'schema change', 1, \&migrate ],
	[ 'network to a node cut', 1, \&cut_node ],
	[ 'S3: 503', 1, \&break_s3, sub { s3_error(503, 'SlowDown') } ],
	[ 'S3: delete done, reply lost', 1, \&break_s3, sub { $_[0]->pass_on($_[1]); '' } ],
	[ 'S3: stall', 1, \&break_s3, sub { STALL } ],
);

# Takes "storm", "servers", "volume" (the folder of the directory stores) and
# "proxy" (the ReclaimTest::S3Faults before the bucket), "migrations" (SQL) and
# "relays" (to the nodes).
sub new
{
	my ($class, %fields) = @_;

	return bless {%fields}, $class;
}

sub kinds { return map { $_->[0] } @KINDS }

# So many kinds, dealt from one shuffled deck after another
sub random_kinds
{
	my ($self, $count) = @_;
	my @deal;

	push @deal, shuffle map { ($_->[0]) x $_->[1] } @KINDS while @deal < $count;
	return @deal[ 0 .. $count - 1 ];
}

sub inject
{
	my ($self, $name) = @_;
	my (undef, undef, $method, @arguments) = map { @$_ } grep { $_->[0] eq $name } @KINDS;

	return wait_until(sub { $self->$method(@arguments) }, "a chance for \"$name\"");
}

sub send_signal
{
	my ($self, $signal, $pid) = @_;

	kill $signal, $pid or return 0;
	$self->{servers}->await_crash if $signal eq 'KILL';
	return 1;
}

# Runs a round with these hooks, and says whether a writer was interrupted.
sub interrupts
{
	my ($self, %hooks) = @_;
	my $before = $self->{storm}->count('interrupted');

	$self->{storm}->round(%hooks);
	return $self->{storm}->count('interrupted') > $before;
}

sub signal_writer
{
	my ($self, $signal) = @_;
	my $sent;
	my $hit = $self->interrupts(
		before => sub { $self->{servers}->ask('SELECT 1') },
		during => sub {
			my ($busy) = grep { !$_->has_news } shuffle @_;
			$sent = $busy && $self->send_signal($signal, $busy->pid);
		});

	return $signal eq 'KILL' ? $sent : $hit;
}

sub signal_caller
{
	my ($self, $signal) = @_;
	my $storm = $self->{storm};

	$storm->round(during => sub { $self->send_signal($signal, $storm->caller_pid) });
	return $storm->finish_call;
}

sub signal_process
{
	my ($self, $signal, $type) = @_;
	my $sent;

	$self->{storm}->round(during => sub { $sent = $self->send_signal($signal, $self->{servers}->pid_of($type)) });
	return $sent;
}

# Stops the walsender, so that for a moment commits are on the primary alone,
# and then calls a function with its id and the writers' connections.
sub behind_standby
{
	my ($self, $function) = @_;
	my $walsender;

	return $self->interrupts(
		before => sub { kill 'STOP', $walsender = $self->{servers}->pid_of('walsender') },
		during => sub { sleep 0.02 + rand 0.08; $function->($walsender, @_) });
}

sub cancel_commits
{
	my $self = shift;

	return $self->behind_standby(
		sub {
			my ($walsender, @wires) = @_;

			kill 'INT', map { $_->pid } @wires;
			$_->has_news(0.02) for @wires;
			kill 'CONT', $walsender;
		});
}

# Only a primary that has taken its stores over can hand them on.
sub fail_over
{
	my ($self, $promote) = @_;
	my $servers = $self->{servers};

	wait_until(sub { !$servers->ask_durably('SELECT store FROM reclaim.status WHERE suspension IS NOT NULL') },
		'the last failover to be followed');
	$self->{storm}->round;
	$self->behind_standby(
		sub {
			my $standby = $servers->lose_primary(shift);

			$self->{storm}->check_standby($standby);
			$self->$promote($standby);
		});
	return 1;
}

sub promote { my ($self, $standby) = @_; return $self->{servers}->promote($standby) }

# The new primary dies when it has replaced a marker, and before it commits that.
sub promote_and_crash
{
	my ($self, $standby) = @_;
	my @drafts = map { "$_/.pg_reclaim.new" } glob "'$self->{volume}'/*";

	set_faults((map { [ 'sync', 'allow', $_ ] } @drafts), [ 'sync', 'kill_after', $self->{volume} ]);
	return $self->{servers}->promote(
		$standby,
		sub {
			wait_until(sub { $standby->has_news(1) }, 'the crash');
			set_faults();
		});
}

sub restart
{
	my $self = shift;

	$self->{storm}->round(during => sub { $self->{servers}->restart });
	return 1;
}

sub rounds_until
{
	my ($self, $condition) = @_;

	return any { $self->{storm}->round; $condition->() } 1 .. MAX_ROUNDS;
}

sub break_directory
{
	my ($self, $action, $calls) = @_;
	my $call = $calls->[ rand @$calls ];

	set_faults([ $call, $action, $self->{volume} ]);
	my $hit = $self->rounds_until(sub { scalar file_calls($self->{volume}, $call) });
	set_faults();
	return $hit;
}

# The fault is lifted at the first crash, or the server would never stay up.
sub crash_in_store
{
	my $self = shift;
	my $servers = $self->{servers};
	my $has_crashed;

	$servers->ask('SELECT 1');
	$servers->on_crash(sub { $has_crashed = 1; set_faults() });
	set_faults([ (qw(unlink sync))[ rand 2 ], (qw(kill_before kill_after))[ rand 2 ], $self->{volume} ]);
	$self->rounds_until(sub { $servers->ask('SELECT 1'); $has_crashed }) or set_faults();
	$servers->on_crash(undef);
	return $has_crashed;
}

# The power goes when one store has unlinked a file, or replaced its marker,
# and not yet synced.  The server's own writes that it has not flushed go with
# its shared memory.
sub lose_power
{
	my $self = shift;
	my @folders = glob "'$self->{volume}'/*";
	my $folder = $folders[ rand @folders ];
	my $call = (qw(unlink rename))[ rand 2 ];
	my $count = sub { $call eq 'unlink' ? scalar file_calls($folder, 'unlink') : marker_writes($folder) };
	my $undone;

	set_faults(map { [ $_, 'keep', $self->{volume} ] } qw(unlink rename));
	$self->{storm}->round;
	add_fault([ $call, 'keep_and_hang', $folder ]);
	my $before = $count->();
	$self->rounds_until(sub { $count->() > $before });
	$self->{storm}->round(during => sub { $self->{servers}->restart(sub { $undone = undo_unsynced(); set_faults() }) });
	return $undone;
}

sub fill_disk
{
	my $self = shift;
	my $tables = $self->{servers}->data_dir . '/base';

	set_faults([ 'extend', 'ENOSPC', $tables ]);
	my $hit = $self->rounds_until(sub { scalar file_calls($tables, 'extend') });
	set_faults();
	return $hit;
}

sub migrate
{
	my $self = shift;
	my $migrations = $self->{migrations};

	$self->{storm}->round(during => sub { $self->{servers}->ask($migrations->[ rand @$migrations ]) });
	return 1;
}

sub cut_node
{
	my $self = shift;
	my $relay = $self->{relays}[ rand @{ $self->{relays} } ];

	$self->{storm}->round(during => sub { $relay->cut });
	$self->{storm}->round;
	$relay->mend;
	return 1;
}

sub break_s3
{
	my ($self, $answer) = @_;
	my $proxy = $self->{proxy};

	$proxy->answer(sub { $_[0]{method} eq 'POST' ? $answer->($proxy, $_[0]) : undef });
	my $hit = $self->rounds_until(sub { scalar $proxy->requests('POST') });
	$proxy->answer;
	return $hit;
}

1;
