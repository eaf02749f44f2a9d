# What the storm's models share.  A model is an application with one dataset in
# a store of the same name.  It knows what it needs from its own transactions,
# and asks the store itself what is there.
#
# A model defines:
#
#   setup    the SQL that creates its dataset
#   choose   its next transaction, as { sql, apply, upload, refusal }: the keys
#            in "upload" are written first, "apply" is called once the commit is
#            certain, and "refusal" matches the SQLSTATEs that call it off;
#            with "heeds_warning", so does a store that could not be asked
#   tend     optional: what it does in each round, beside its transactions
#   needed   the keys that must be in the store
package ReclaimTest::Storm::Model;

use strict;
use warnings;

use IPC::Run ();

use ReclaimTest;

# Takes "name" and "servers"; and "folder", or "s3" and "endpoint", for files.
# With "has_agent", the folder is an external store.
sub new
{
	my ($class, %fields) = @_;
	my $self = bless { %fields, last_key => 0, written => 0 }, $class;

	$self->{servers}->ask($self->store_sql);
	$self->run_agent('--init') if $self->{has_agent};
	$self->{servers}->ask($_) for $self->setup;
	return $self;
}

sub name      { my $self = shift; return $self->{name} }
sub is_called { return 1 }
sub has_files { my $self = shift; return $self->{folder} || $self->{s3} }

sub store_sql
{
	my $self = shift;
	my $name = $self->{name};

	return $self->{s3}->store_sql($name, "$name/", endpoint => $self->{endpoint}) if $self->{s3};
	mkdir $self->{folder};
	return "SELECT reclaim_store_create('$name', 'external', grace => '0')" if $self->{has_agent};
	return "SELECT reclaim_store_create('$name', 'directory', '$self->{folder}', grace => '0')";
}

# It may fail, as when the server is down.  The next one takes its claims over.
sub run_agent
{
	my ($self, @options) = @_;

	return IPC::Run::run(
		[ 'pg_reclaim_agent', '-d', $self->{servers}->connstr, '--lease=1', @options, $self->{name}, $self->{folder} ],
		\undef, '>&', \my $output);
}

sub tend { my $self = shift; return $self->{has_agent} && rand() < 0.2 && $self->run_agent('--once') }

sub new_key { my $self = shift; return sprintf '%06d', ++$self->{last_key} }
sub pick { my ($self, @choices) = @_; return $choices[ rand @choices ] }

sub present
{
	my $self = shift;

	return $self->{s3} ? $self->{s3}->list("$self->{name}/") : list_files($self->{folder});
}

sub put
{
	my ($self, @keys) = @_;

	return $self->{s3} ? $self->{s3}->put(map { "$self->{name}/$_" } @keys) : write_files($self->{folder}, @keys);
}

# A pin is put only on what is needed, so it cannot come too late.
sub choose_pin
{
	my $self = shift;
	my $pinned = $self->{pinned};
	my $key = $pinned // $self->pick(sort $self->needed) // return;
	my $function = $pinned ? 'reclaim_unpin' : 'reclaim_pin';

	return {
		sql => "SELECT $function('$self->{name}', '$key')",
		apply => sub { $self->{pinned} = $pinned ? undef : $key }
	};
}

# The transaction to run now.  It stays the same until it is settled.
sub transaction
{
	my $self = shift;

	return $self->{pending} if $self->{pending};
	$self->{pending} = rand() < 0.1 && $self->choose_pin || $self->choose;

	my @keys = @{ $self->{pending}{upload} // [] };
	$self->{written} += @keys;
	$self->put(@keys);
	return $self->{pending};
}

sub committed { my $self = shift; return delete($self->{pending})->{apply}->() }
sub refused   { my $self = shift; return delete $self->{pending} }

# What is left to commit before all garbage can go, if anything
sub last_transaction
{
	my $self = shift;

	return $self->{pending} ||= $self->{pinned} && $self->choose_pin;
}

# Returns a complaint for each needed thing that is gone.
sub losses
{
	my $self = shift;
	my %present = map { $_ => 1 } $self->present;
	my @unreported = $self->{pending} ? @{ $self->{pending}{upload} // [] } : ();

	return (map { "$_ is gone" } grep { !$present{$_} } $self->needed, @unreported, $self->{pinned} // ()),
	  $self->other_losses(\%present);
}

sub other_losses { return }

# Returns what is there and is not needed.
sub garbage
{
	my $self = shift;
	my %needed = map { $_ => 1 } $self->needed;

	return grep { !$needed{$_} } $self->present;
}

sub deleted
{
	my $self = shift;
	my @present = $self->present;

	return $self->{written} - @present;
}

1;
