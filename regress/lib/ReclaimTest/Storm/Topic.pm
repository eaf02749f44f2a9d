# A topic whose ledgers, of two entries each, are objects.  A ledger is needed
# while it is the newest, or a cursor has not passed it.
package ReclaimTest::Storm::Topic;

use strict;
use warnings;

use parent 'ReclaimTest::Storm::Model';

use List::Util qw(max min);

sub setup
{
	my $self = shift;
	my $name = $self->{name};

	# A cursor's place is the number of entries that it has read.
	@$self{qw(ledgers places)} = ([], { a => 0, b => 0 });
	return "SELECT topic_create('$name', '$name', cursors => '{a,b}');
		CREATE TABLE $name (n int PRIMARY KEY, ledger bigint)";
}

sub choose
{
	my $self = shift;
	my $cursor = $self->pick(qw(a b));
	my $place = $self->{places}{$cursor};
	my $unread = 2 * @{ $self->{ledgers} } - $place;
	my $dice = rand;

	return $self->add_ledger if $dice < 0.4 || !$unread;
	return $self->move('ack', $cursor, $place + $unread - int rand min(3, $unread)) if $dice < 0.85;

	# Too late for a ledger that is being deleted, and in time for any other
	return { %{ $self->move('seek', $cursor, max(1, $place - int rand 6)) }, refusal => qr/^(?:55000|42704)/ };
}

sub add_ledger
{
	my $self = shift;
	my ($name, $key, $n) = ($self->{name}, $self->new_key, scalar @{ $self->{ledgers} });

	return {
		upload => [$key],
		sql => "INSERT INTO $name VALUES ($n, ledger_create('{nowhere}', 1, 1, '$name', '$key'));
			SELECT ledger_close(ledger, 1, 10) FROM $name WHERE n = $n",
		apply => sub { push @{ $self->{ledgers} }, $key }
	};
}

sub move
{
	my ($self, $verb, $cursor, $place) = @_;
	my ($name, $n, $entry) = ($self->{name}, ($place - 1) >> 1, ($place - 1) % 2);

	return {
		sql => "SELECT cursor_$verb('$name', '$cursor', ledger, $entry) FROM $name WHERE n = $n",
		apply => sub { $self->{places}{$cursor} = $place }
	};
}

sub needed
{
	my $self = shift;
	my $ledgers = $self->{ledgers};

	return unless @$ledgers;
	return @$ledgers[ min($#$ledgers, map { $_ >> 1 } values %{ $self->{places} }) .. $#$ledgers ];
}

1;
