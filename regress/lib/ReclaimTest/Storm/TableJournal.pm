# A journal in a partitioned table.  A replay of its rows must give the records
# that were committed, whatever has been dropped or compacted.
package ReclaimTest::Storm::TableJournal;

use strict;
use warnings;

use parent 'ReclaimTest::Storm::Partitions';

use constant WIDTH => 16;

sub setup
{
	my $self = shift;
	my $name = $self->{name};

	$self->{records} = {};
	return "ALTER TABLE $name.t ADD op text, ADD value int;
		SELECT reclaim_alter('$name', 'width', '${\ WIDTH }'), reclaim_alter('$name', 'premake', '20');
		SELECT journal_create('$name', '$name', id_column => 'n', op_column => 'op', options => '{\"compact_min_segments\": 3}')",
	  "CALL reclaim_run('$name')";
}

sub write_rows
{
	my ($self, @rows) = @_;

	return {
		sql => "INSERT INTO $self->{name}.t (n, op, value) VALUES " . join(', ', map { "($_->[0], '$_->[1]', $_->[2])" } @rows),
		apply => sub { $self->{records} = replay($self->{records}, @rows) }
	};
}

sub replay
{
	my ($before, @rows) = @_;
	my %records = %$before;

	for my $row (@rows)
	{
		my ($id, $op, $value) = @$row;

		if   ($op eq 'put') { $records{$id} = $value }
		else                { delete $records{$id} }
	}
	return \%records;
}

# Record 0 seldom changes, so that it takes a compaction to free its partition.
sub choose
{
	my $self = shift;
	my @rows;

	for (1 .. 4)
	{
		my $id = rand() < 0.02 ? 0 : 1 + int rand 4;
		my $is_live = exists replay($self->{records}, @rows)->{$id};

		push @rows, [ $id, $is_live && rand() < 0.4 ? 'delete' : 'put', ++$self->{last_key} ];
	}
	return $self->write_rows(@rows);
}

# Delete every record, and then move on to a new partition.
sub last_transaction
{
	my $self = shift;
	my @deletes = map { [ $_, 'delete', 0 ] } keys %{ $self->{records} };

	return $self->{pending} ||=
	    @deletes             ? $self->write_rows(@deletes)
	  : !$self->{has_ended}++ ? $self->write_rows(([ 9, 'put', 0 ]) x (3 * WIDTH))
	  :                         undef;
}

sub losses
{
	my $self = shift;
	my $found = replay({}, map { [ split ' ' ] } $self->{servers}->ask("SELECT concat_ws(' ', n, op, value) FROM $self->{name}.t ORDER BY id"));
	my ($is, $should_be) = map { my $records = $_; join ' ', map { "$_=$records->{$_}" } sort keys %$records } $found, $self->{records};

	return $is eq $should_be ? () : "a replay gives ($is), not ($should_be)";
}

sub garbage
{
	my $self = shift;

	return $self->{servers}->ask("SELECT DISTINCT tableoid::regclass FROM $self->{name}.t WHERE n <> 9");
}

1;
