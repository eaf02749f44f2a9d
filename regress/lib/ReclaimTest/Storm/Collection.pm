# A collection.  An object is needed while a row, an alias or a session names
# it, or a needed object links to it.
package ReclaimTest::Storm::Collection;

use strict;
use warnings;

use parent 'ReclaimTest::Storm::Model';

use List::Util qw(any max);

sub setup
{
	my $self = shift;
	my $name = $self->{name};

	@$self{qw(roots links)} = ({}, {});
	return "SELECT gc_create('$name', '$name');
		CREATE TABLE $name (id int PRIMARY KEY, file text);
		INSERT INTO $name SELECT generate_series(1, 3);
		SELECT gc_track('$name', '$name', 'file'), gc_session_open('$name', '30 days')";
}

sub choose
{
	my $self = shift;
	my $root = $self->pick(1 .. 3, 'alias', 'session');
	my $dice = rand;

	return $self->upload($root) if $dice < 0.5 || !$self->{last_key};
	return $self->abandon       if $dice < 0.6;

	# Naming a key that was lost just now races the collector.  Either it is
	# refused, or the object stays, with all that it links to.
	my $key = sprintf '%06d', max(1, $self->{last_key} - int rand 8);
	my $transaction = $root eq 'session' ? $self->reuse($key) : $self->point($root, $key);
	return { %$transaction, refusal => qr/^23503/, heeds_warning => 1 };
}

# A session may also hold a key that is gone, in order to upload it again.
sub reuse
{
	my ($self, $key) = @_;
	my $hold = $self->point('session', $key);

	return {
		sql => "$hold->{sql}; SELECT gc_unlink('$self->{name}', '$key')",
		apply => sub {
			$hold->{apply}->();
			delete $self->{links}{$key};
			$self->{written}++ unless any { $_ eq $key } $self->present;
			$self->put($key);
		}
	};
}

sub point
{
	my ($self, $root, $key) = @_;
	my ($name, $former) = ($self->{name}, $self->{roots}{$root});
	my $session = "FROM reclaim.sessions WHERE collection = '$name' AND purpose = 'session'";
	my %sql = (
		alias => "SELECT gc_alias('$name', 'latest', '$key')",
		session => ($former ? "SELECT gc_session_release(session, '{$former}') $session; " : '')
		  . "SELECT gc_session_hold(session, '{$key}') $session");

	return {
		sql => $sql{$root} // "UPDATE $name SET file = '$key' WHERE id = $root",
		apply => sub { $self->{roots}{$root} = $key }
	};
}

# One object, a chain of two, or a cycle
sub upload
{
	my ($self, $root) = @_;
	my $shape = int rand 3;
	my @keys = map { $self->new_key } 0 .. ($shape > 0);
	my %links = map { $keys[$_] => $keys[ 1 - $_ ] } 0 .. $shape - 1;
	my $point = $self->point($root, $keys[0]);

	return {
		upload => \@keys,
		sql => join('; ', $point->{sql}, map { "SELECT gc_link('$self->{name}', '$_', '{$links{$_}}')" } sort keys %links),
		apply => sub { $point->{apply}->(); @{ $self->{links} }{ keys %links } = values %links }
	};
}

sub abandon
{
	my $self = shift;
	my $key = $self->new_key;

	return { upload => [$key], sql => "SELECT gc_expect('$self->{name}', '{$key}', '10 ms')", apply => sub { } };
}

sub needed
{
	my $self = shift;
	my @queue = values %{ $self->{roots} };
	my %reached;

	while (my $key = shift @queue)
	{
		push @queue, $self->{links}{$key} // () unless $reached{$key}++;
	}
	return keys %reached;
}

1;
