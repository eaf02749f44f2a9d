# A journal.  A segment is needed while it is open, has a record that no sealed
# segment deletes, or deletes a record of a segment that is needed.
package ReclaimTest::Storm::Journal;

use strict;
use warnings;

use parent 'ReclaimTest::Storm::Model';

use List::Util qw(any);

# The record that journal transactions add
use constant TX_ID => 5;

sub setup
{
	my $self = shift;

	@$self{qw(segments shares)} = ([], {});
	return "SELECT journal_create('$self->{name}', '$self->{name}')";
}

sub choose
{
	my $self = shift;
	my $can_compact = !$self->{open} && !$self->{pinned} && !$self->{tx} && %{ $self->{shares} };

	return $self->{tx} ? $self->end_tx : $self->begin_tx if !$self->{shares}{ +TX_ID } && rand() < 0.2;
	return $can_compact && rand() < 0.2 ? $self->compact : $self->write_segment;
}

# An unfinished transaction counts as one more positive of its segment.
sub begin_tx
{
	my $self = shift;
	my $key = $self->new_key;

	return {
		upload => [$key],
		sql => "SELECT journal_append('$self->{name}', '$key', '{add,prepare}', '{${\ TX_ID },NULL}', txs => '{7,7}')",
		apply => sub { push @{ $self->{segments} }, $self->{tx} = { key => $self->{open} = $key, positives => 1, targets => [] } }
	};
}

sub end_tx
{
	my $self = shift;
	my ($key, $op) = ($self->new_key, $self->pick(qw(commit rollback)));
	my $apply = sub {
		my $first = delete $self->{tx};

		push @{ $self->{segments} }, { key => $self->{open} = $key, positives => 0, targets => [ $first->{key} ] };
		return if $op eq 'rollback';
		$first->{positives}++;
		$self->{shares}{ +TX_ID } = [ $first->{key} ];
	};

	return { upload => [$key], sql => "SELECT journal_append('$self->{name}', '$key', '{$op}', '{NULL}', txs => '{7}')", apply => $apply };
}

# Moves the live records of all the needed segments into a new one.
sub compact
{
	my $self = shift;
	my ($key, @inputs) = ($self->new_key, sort($self->needed));
	my $apply = sub {
		my $output = { key => $key, positives => 0, targets => \@inputs };

		$_->{positives} = 0 for @{ $self->{segments} };
		for my $shares (values %{ $self->{shares} })
		{
			@$shares = ($key) x @$shares;
			$output->{positives} += @$shares;
		}
		push @{ $self->{segments} }, $output;
	};

	local $" = ',';
	return { upload => [$key], sql => "SELECT journal_compacted('$self->{name}', '{@inputs}', '$key')", apply => $apply };
}

# It is sealed at once, or by the next.
sub write_segment
{
	my $self = shift;
	my %live = map { $_ => 1 } keys %{ $self->{shares} };
	my ($key, $seals) = ($self->new_key, rand() < 0.5);
	my (@ops, @ids);

	for (0 .. rand 4)
	{
		push @ids, int rand($live{ +TX_ID } ? TX_ID + 1 : TX_ID);
		push @ops, $self->pick($live{ $ids[-1] } ? qw(delete delete put update) : qw(add put));
		$live{ $ids[-1] } = $ops[-1] ne 'delete';
	}
	local $" = ',';
	return {
		upload => [$key],
		sql => "SELECT journal_append('$self->{name}', '$key', '{@ops}', '{@ids}')"
		  . ($seals ? "; SELECT journal_seal('$self->{name}')" : ''),
		apply => sub { $self->append($key, $seals, \@ops, \@ids) }
	};
}

sub append
{
	my ($self, $key, $seals, $ops, $ids) = @_;
	my $segment = { key => $key, positives => 0, targets => [] };

	for my $n (0 .. $#$ops)
	{
		push @{ $segment->{targets} }, @{ delete $self->{shares}{ $ids->[$n] } // [] }
		  if $ops->[$n] =~ /delete|put/;
		next if $ops->[$n] eq 'delete';
		push @{ $self->{shares}{ $ids->[$n] } }, $key;
		$segment->{positives}++;
	}
	push @{ $self->{segments} }, $segment;
	$self->{open} = $seals ? '' : $key;
	return;
}

sub needed
{
	my $self = shift;
	my (%cancelled, %needed);

	$cancelled{$_}++ for map { @{ $_->{targets} } } grep { $_->{key} ne $self->{open} } @{ $self->{segments} };
	for my $segment (@{ $self->{segments} })
	{
		my $key = $segment->{key};

		$needed{$key} = 1
		  if $key eq $self->{open}
		  || $segment->{positives} > ($cancelled{$key} // 0)
		  || any { $needed{$_} } @{ $segment->{targets} };
	}
	return keys %needed;
}

# A delete must outlive its add, even when both are garbage.  A listing is not
# atomic, so the add has to be in a later one too.  Forgets what is gone.
sub other_losses
{
	my ($self, $present) = @_;
	my @gone = grep { !$present->{ $_->{key} } } @{ $self->{segments} };
	my @early = grep { any { $present->{$_} } @{ $_->{targets} } } @gone;
	my %still = map { $_ => 1 } @early ? $self->present : ();

	$self->{segments} = [ grep { $present->{ $_->{key} } } @{ $self->{segments} } ];
	return map { "$_->{key} went before a segment whose records it deletes" }
	  grep { any { $still{$_} } @{ $_->{targets} } } @early;
}

1;
