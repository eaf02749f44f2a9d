# The storm's workload: models that take turns on a few connections, beside the
# worker and one connection that keeps calling reclaim_run().  docs/internals/storm.md
# describes the whole.
package ReclaimTest::Storm;

use strict;
use warnings;

use Carp        qw(croak);
use List::Util  qw(shuffle);
use Test::More  import => ['note'];
use Time::HiRes qw(sleep);

use constant WRITERS => 6;

# What a fault does to a statement: a lost connection, or a cancellation
my $INTERRUPTED = qr/^(?:08006|57014)/;

# What a broken store or a full disk does to a call.  That is tried again.
my $STORE_FAILED = qr/^(?:58|53100)/;

sub new
{
	my ($class, $servers, @models) = @_;

	return bless { servers => $servers, models => \@models, receipt => 0, counts => {} }, $class;
}

sub add_models { my ($self, @models) = @_; return push @{ $self->{models} }, @models }
sub models     { my $self = shift; return @{ $self->{models} } }

sub count { my ($self, $what) = @_; return $self->{counts}{$what} // 0 }

# Dies if a model misses anything that it needs.
sub check
{
	my ($self, $model) = @_;
	my @losses = $model->losses;

	$self->{counts}{checks}++;
	croak 'LOSS in ' . $model->name . ': ' . join '; ', @losses if @losses;
	return;
}

# Dies if a standby has a record, short of "deleting", of something that is gone.
sub check_standby
{
	my ($self, $wire) = @_;

	for my $model (grep { $_->has_files } @{ $self->{models} })
	{
		my $name = $model->name;
		my %present = map { $_ => 1 } $model->present;
		my $reply = $wire->query("SELECT key FROM reclaim.objects WHERE store = '$name' AND state <> 'deleting'");
		my @gone = grep { !$present{$_} } @{ $reply->{rows} };

		croak "cannot ask the standby: $reply->{message}" if $reply->{state};
		croak "LOSS in $name: the standby has not heard that @gone would be deleted" if @gone;
	}
	return;
}

# Runs a transaction of each of some models, side by side.  Each is checked
# first, since its transaction may end the need for something that is lost.
#
# The hook "before" is called when all is ready, and "during" while they run.
# Both get the writers' connections.
sub round
{
	my ($self, %hooks) = @_;
	my @models = (shuffle @{ $self->{models} })[ 0 .. WRITERS - 1 ];

	$_->tend for $self->models;
	$self->check($_) for @models;
	$_->transaction for @models;
	my @wires = map { $self->{wires}[$_] = $self->{servers}->connection($self->{wires}[$_]) } 0 .. $#models;

	$self->keep_calling;
	$hooks{before}->(@wires) if $hooks{before};
	my @attempts = map { $self->begin($models[$_], $wires[$_], rand() < 0.05) } 0 .. $#models;
	if ($hooks{during})
	{
		sleep rand 0.008;
		$hooks{during}->(@wires);
	}
	$self->settle($_) for @attempts;
	return;
}

# The receipt commits with the rest, and so tells later whether that did.
sub begin
{
	my ($self, $model, $wire, $rolls_back) = @_;
	my $receipt = ++$self->{receipt};
	my $ends_later = !$rolls_back && $model->transaction->{heeds_warning};

	$wire->start(
		sprintf 'BEGIN; INSERT INTO receipt VALUES (%d, true); %s; SELECT pg_sleep(%.3f); %s',
		$receipt, $model->transaction->{sql}, rand 0.005, $rolls_back ? 'ROLLBACK' : $ends_later ? '' : 'COMMIT');
	return { model => $model, wire => $wire, receipt => $receipt, rolls_back => $rolls_back, ends_later => $ends_later };
}

# A write that names a deleted key only warns if the store does not answer.
# This application takes that for a refusal.
sub final_reply
{
	my $attempt = shift;
	my $reply = $attempt->{wire}->reply;

	return $reply if $reply->{state} || !$attempt->{ends_later};
	return { state => '23503', message => $reply->{notices} } if $reply->{notices} =~ /may not exist again/;
	return $attempt->{wire}->query('COMMIT');
}

sub settle
{
	my ($self, $attempt) = @_;
	my ($model, $wire) = @$attempt{qw(model wire)};
	my ($state, $message) = @{ final_reply($attempt) }{qw(state message)};
	my ($sql, $refusal) = @{ $model->transaction }{qw(sql refusal)};
	my $committed = !$state && !$attempt->{rolls_back};

	# A cancellation that comes late can hit the ROLLBACK too.
	1 while $state && $wire->is_open && $wire->query('ROLLBACK')->{state};

	if ($state && $state =~ $INTERRUPTED)
	{
		$committed = $self->{servers}->has_committed($attempt->{receipt});
		$self->{counts}{$_}++ for 'interrupted', $committed ? 'in doubt, committed' : 'in doubt, lost';
	}
	elsif ($state && $state !~ $STORE_FAILED)
	{
		croak "$sql: $state $message" unless $refusal && $state =~ $refusal;
		$self->{counts}{refused}++;
		$model->refused;
	}
	note $committed ? 'committed' : 'not committed', $state ? " ($state)" : '', ': ', $sql =~ s/\s+/ /gr;
	return unless $committed;
	$self->{counts}{committed}++;
	$self->{counts}{'in time'}++ if $refusal;
	return $model->committed;
}

# Starts a reclaim_run() of some store, unless the last is still running.
sub keep_calling
{
	my $self = shift;
	my $models = [ grep { $_->is_called } $self->models ];

	return if $self->{is_calling} && !$self->{caller}->has_news;
	$self->finish_call;
	$self->{caller} = $self->{servers}->connection($self->{caller});
	$self->{caller}->start(sprintf q{CALL reclaim_run('%s', NULL, NULL, NULL)}, $models->[ rand @$models ]->name);
	$self->{is_calling} = 1;
	return;
}

sub caller_pid { my $self = shift; return $self->{caller}->pid }

# Waits for the call, and says whether it was interrupted.
sub finish_call
{
	my $self = shift;

	return 0 unless delete $self->{is_calling};
	my ($state, $message) = @{ $self->{caller}->reply }{qw(state message)};

	croak "reclaim_run: $state $message" if $state && $state !~ $INTERRUPTED && $state ne '53100';
	return defined $state;
}

# Commits what the models have left, and leaves the rest to the worker.
sub wind_down
{
	my $self = shift;
	my $wire = $self->{servers}->connection;

	$self->finish_call;
	for my $model (@{ $self->{models} })
	{
		$self->check($model);
		$self->settle($self->begin($model, $wire)) while $model->last_transaction;
	}
	return;
}

1;
