# What the models on partitions share: a table "t" in a schema of the model's
# name.  What is needed is rows, and what is garbage is tables.
package ReclaimTest::Storm::Partitions;

use strict;
use warnings;

use parent 'ReclaimTest::Storm::Model';

sub store_sql
{
	my $self = shift;
	my $name = $self->{name};

	return "CREATE SCHEMA $name;
		CREATE TABLE $name.t (id bigserial PRIMARY KEY, n int) PARTITION BY RANGE (id);
		SELECT reclaim_store_create('$name', 'partitions', '$name.t', grace => '0')";
}

sub choose_pin { return }

sub present
{
	my $self = shift;

	return $self->{servers}->ask("SELECT n FROM $self->{name}.t");
}

# The schema's tables, attached or not, that meet a condition on pg_class
sub tables
{
	my ($self, $condition) = @_;

	return $self->{servers}->ask(
		"SELECT relname FROM pg_class
		 WHERE relnamespace = '$self->{name}'::regnamespace AND relkind = 'r' AND $condition");
}

# A dropped table cannot be counted from outside.
sub deleted
{
	my $self = shift;

	return ($self->{servers}->ask("SELECT count(*) FROM reclaim.history WHERE store = '$self->{name}'"))[0];
}

1;
