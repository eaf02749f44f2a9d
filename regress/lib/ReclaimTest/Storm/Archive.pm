# An archive of PostgreSQL's WAL.  A segment is needed from a holder's on.
package ReclaimTest::Storm::Archive;

use strict;
use warnings;

use parent 'ReclaimTest::Storm::Model';

use List::Util qw(max min);

sub name_of { my $n = shift; return sprintf '00000001%08X%08X.gz', $n >> 8, $n & 255 }

sub retain
{
	my ($self, $holder, $from) = @_;

	return {
		sql => sprintf(q{SELECT wal_retain_lsn('%s', '%s', '%X/%X')}, $self->{name}, $holder, $from >> 8, ($from & 255) << 24),
		apply => sub { $self->{from}{$holder} = $from }
	};
}

sub setup
{
	my $self = shift;

	$self->put(name_of(1));
	@$self{qw(newest written from)} = (1, 1, { a => 1, b => 1 });
	return join '; ', "SELECT wal_create('$self->{name}', '$self->{name}', format => 'postgres', segment_size => '16MB')",
	  map { $self->retain($_, 1)->{sql} } qw(a b);
}

sub choose
{
	my $self = shift;
	my $holder = $self->pick(qw(a b));
	my $dice = rand;

	return { upload => [ name_of($self->{newest} + 1) ], sql => 'SELECT 1', apply => sub { $self->{newest}++ } } if $dice < 0.45;
	return $self->retain($holder, max($self->{from}{$holder}, $self->{newest} - int rand 2)) if $dice < 0.85;
	return { %{ $self->retain($holder, max(1, $self->{from}{$holder} - 1 - int rand 3)) }, refusal => qr/^55000/ };
}

sub choose_pin { return }
sub needed     { my $self = shift; return map { name_of($_) } min(values %{ $self->{from} }) .. $self->{newest} }

1;
