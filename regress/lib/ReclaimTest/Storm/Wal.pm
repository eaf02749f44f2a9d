# A write-ahead log.  A segment is needed while it is open, has an edit whose
# flush has not completed, or has one that a backup retains.
package ReclaimTest::Storm::Wal;

use strict;
use warnings;

use parent 'ReclaimTest::Storm::Model';

sub setup
{
	my $self = shift;

	@$self{qw(seq edits flushed flushing)} = (0, [], {}, {});
	return "SELECT wal_create('$self->{name}', '$self->{name}')";
}

sub choose
{
	my $self = shift;
	my $region = $self->pick(qw(a b));
	my $dice = rand;

	return $self->append($region) if $dice < 0.45 || !defined $self->{flushed}{$region};
	return $self->backup          if $dice < ($self->{retained} ? 0.6 : 0.5);
	return $self->flush($region);
}

sub append
{
	my ($self, $region) = @_;
	my $rolls = !$self->{open} || rand() < 0.8;
	my $key = $rolls ? $self->new_key : $self->{open};
	my ($seq, $family) = ($self->{seq} + 1, $self->pick(qw(x y)));

	return {
		upload => [ $rolls ? $key : () ],
		sql => "SELECT wal_append('$self->{name}', '$key', '$region', '{$family}', $seq)",
		apply => sub {
			@$self{qw(open seq)} = ($key, $seq);
			$self->{flushed}{$region} //= 0;
			push @{ $self->{edits} }, { key => $key, region => $region, seq => $seq };
		}
	};
}

sub flush
{
	my ($self, $region) = @_;
	my ($flushing, $flushed, $seq) = @$self{qw(flushing flushed seq)};
	my $of = "'$self->{name}', '$region'";

	return $self->pick(
		{ sql => "SELECT wal_flush_start($of)", apply => sub { $flushing->{$region} = $seq } },
		{ sql => "SELECT wal_flushed($of, $seq)", apply => sub { $flushed->{$region} = $seq } }
	) unless $flushing->{$region};
	return { sql => "SELECT wal_flush_abort($of)", apply => sub { delete $flushing->{$region} } }
	  if rand() < 0.3;
	return {
		sql => "SELECT wal_flush_complete($of)",
		apply => sub { $flushed->{$region} = delete $flushing->{$region} }
	};
}

sub backup
{
	my $self = shift;
	my ($of, $seq) = ("'$self->{name}', 'backup'", $self->{seq});

	return $self->{retained}
	  ? { sql => "SELECT wal_release($of)", apply => sub { delete $self->{retained} } }
	  : { sql => "SELECT wal_retain($of, $seq)", apply => sub { $self->{retained} = $seq } };
}

sub needed
{
	my $self = shift;
	my $from = $self->{retained} // $self->{seq} + 1;

	return $self->{open} // (), map { $_->{key} }
	  grep { $_->{seq} > $self->{flushed}{ $_->{region} } || $_->{seq} >= $from } @{ $self->{edits} };
}

1;
