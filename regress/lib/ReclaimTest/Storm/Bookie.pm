# A bookie.  An entry log is needed while it has a ledger that is not deleted.
package ReclaimTest::Storm::Bookie;

use strict;
use warnings;

use parent 'ReclaimTest::Storm::Model';

sub setup
{
	my $self = shift;
	my $name = $self->{name};

	# Each live ledger, with the logs that have a part of it
	$self->{logs_of} = {};
	return "SELECT bookie_create('$name', '$name'); CREATE TABLE $name (n int PRIMARY KEY, ledger bigint)";
}

# Deletes a ledger, or writes a log with a new ledger and perhaps an older one.
sub choose
{
	my $self = shift;
	my ($name, $logs_of) = @$self{qw(name logs_of)};
	my $old = $self->pick(sort keys %$logs_of);

	return {
		sql => "SELECT ledger_delete(ledger) FROM $name WHERE n = $old",
		apply => sub { delete $logs_of->{$old} }
	  }
	  if keys %$logs_of > 1 + rand 3;

	my $key = $self->new_key;
	my @ledgers = ($key, $old && rand() < 0.5 ? $old : ());
	local $" = ',';
	return {
		upload => [$key],
		sql => "INSERT INTO $name VALUES ($key, ledger_create('{$name}', 1, 1));
			SELECT bookie_report('$name', '$key', jsonb_object_agg(ledger, 5)) FROM $name WHERE n IN (@ledgers)",
		apply => sub { push @{ $logs_of->{$_} }, $key for @ledgers }
	};
}

sub needed
{
	my $self = shift;

	return map { @$_ } values %{ $self->{logs_of} };
}

1;
