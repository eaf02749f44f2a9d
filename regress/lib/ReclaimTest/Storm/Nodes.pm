# A collection whose rows are on two other servers, one with the extension and
# one with the kit.  An object is needed while a row on either names it.
#
# Only the network to those servers fails, so their writes are never in doubt.
package ReclaimTest::Storm::Nodes;

use strict;
use warnings;

use parent 'ReclaimTest::Storm::Model';

use Carp       qw(croak);
use List::Util qw(max);

use ReclaimTest;
use ReclaimTest::Managed qw(PASSWORD start_managed app_session install_kit relayed_server_sql);
use ReclaimTest::Relay;

sub start_c_node
{
	my $node = start_node('east', extension => 0);

	sql($node, q{CREATE ROLE app LOGIN PASSWORD '} . PASSWORD . q{'; CREATE DATABASE east OWNER app});
	sql($node, 'CREATE EXTENSION pg_reclaim', database => 'east');
	return ($node, app_session($node, 'east'));
}

sub start_kit_node
{
	my $node = start_managed('west');

	sql($node, 'CREATE DATABASE west OWNER app');
	my $session = app_session($node, 'west');
	install_kit($session);
	$session->query('SET search_path = public, reclaim');
	return ($node, $session);
}

sub setup
{
	my $self = shift;
	my $name = $self->{name};
	my %nodes = (east => [ start_c_node() ], west => [ start_kit_node() ]);
	my @statements = "SELECT gc_create('$name', '$name')";

	for my $server (sort keys %nodes)
	{
		my ($node, $session) = @{ $nodes{$server} };
		my $relay = ReclaimTest::Relay->start($node);

		$session->query(
			"CREATE TABLE doc (id int PRIMARY KEY, file text); CREATE INDEX ON doc (file); INSERT INTO doc VALUES (1), (2);
			 SELECT gc_create('$name'), gc_track('$name', 'doc', 'file')");
		$self->{sessions}{$server} = $session;
		push @{ $self->{relays} }, $relay;
		push @statements, relayed_server_sql($server, $relay), "SELECT gc_node_add('$name', '$server')";
	}
	$self->{rows} = {};
	return @statements;
}

sub relays { my $self = shift; return @{ $self->{relays} } }

# A new key, or one that another row has or has lost just now
sub choose
{
	my $self = shift;
	my ($server, $row) = ($self->pick(qw(east west)), $self->pick(1, 2));
	my $is_new = !$self->{last_key} || rand() < 0.6;
	my $key = $is_new ? $self->new_key : sprintf '%06d', max(1, $self->{last_key} - int rand 6);

	$self->put($key) if $is_new;
	$self->{written} += $is_new;
	my $messages = $self->{sessions}{$server}->messages("UPDATE doc SET file = '$key' WHERE id = $row");

	croak "$server: $messages" if $messages =~ /ERROR/ && ($is_new || $messages !~ /23503/);
	$self->{rows}{"$server $row"} = $key if $messages !~ /ERROR/;
	return { sql => "SELECT '$server $row: $key'", apply => sub { } };
}

sub choose_pin { return }
sub needed     { my $self = shift; return values %{ $self->{rows} } }

1;
