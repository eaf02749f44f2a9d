# A keyspace on partitions, which is written to while they merge.  The table
# must have exactly the rows that were committed, and in the end no other table
# may be left beside its partitions.
package ReclaimTest::Storm::Table;

use strict;
use warnings;

use parent qw(ReclaimTest::Storm::Keyspace ReclaimTest::Storm::Partitions);
use mro 'c3';

use List::Util qw(max);

use constant IDS_PER_PARTITION => 4;

sub region_sql
{
	my ($self, $region, $n) = @_;
	my ($name, $size) = ($self->{name}, IDS_PER_PARTITION);

	return "CREATE TABLE $name.$region PARTITION OF $name.t FOR VALUES FROM ($n * $size) TO (($n + 1) * $size)";
}

sub region_key { my ($self, $region) = @_; return "$self->{name}.$region->{name}" }

# Writes one row and deletes another, mostly in partitions that are merging.
# Each value of "n" is used once, so a lost update shows.
sub change
{
	my $self = shift;
	my $highest = ($self->{last_region} + 1) * IDS_PER_PARTITION - 1;
	my ($written, $deleted) = map { max(IDS_PER_PARTITION, $highest - int rand 4 * IDS_PER_PARTITION) } 1, 2;
	my $n = 0 + $self->new_key;

	return {
		sql => "DELETE FROM $self->{name}.t WHERE id = $deleted;
			INSERT INTO $self->{name}.t VALUES ($written, $n) ON CONFLICT (id) DO UPDATE SET n = $n",
		apply => sub { delete $self->{rows}{$deleted}; $self->{rows}{$written} = $n }
	};
}

sub needed { my $self = shift; return values %{ $self->{rows} } }

sub other_losses
{
	my ($self, $present) = @_;
	my %needed = map { $_ => 1 } $self->needed;

	return map { "the change to row $_ is gone" } grep { !$needed{$_} } keys %$present;
}

sub garbage { my $self = shift; return $self->tables('NOT relispartition') }

1;
