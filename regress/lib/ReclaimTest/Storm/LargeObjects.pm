# A collection of large objects.  One is needed while a row has its OID.
package ReclaimTest::Storm::LargeObjects;

use strict;
use warnings;

use parent 'ReclaimTest::Storm::Model';

use List::Util qw(max);

use constant FIRST_OID => 900_000_000;

sub store_sql { my $self = shift; return "SELECT reclaim_store_create('$self->{name}', 'large_object', grace => '0')" }

sub setup
{
	my $self = shift;
	my $name = $self->{name};

	$self->{rows} = {};
	return "CREATE TABLE $name (id int PRIMARY KEY, body oid);
		INSERT INTO $name SELECT generate_series(1, 3);
		SELECT gc_create('$name', '$name'), gc_track('$name', '$name', 'body')";
}

sub choose_pin { return }

# A new one, or one that may have been lost just now
sub choose
{
	my $self = shift;
	my ($row, $made) = ($self->pick(1 .. 3), $self->{written});
	my $is_new = !$made || rand() < 0.7;
	my $oid = FIRST_OID + ($is_new ? $made + 1 : max(1, $made - int rand 5));

	return {
		sql => "UPDATE $self->{name} SET body = " . ($is_new ? "lo_from_bytea($oid, 'x')" : $oid) . " WHERE id = $row",
		apply => sub { $self->{rows}{$row} = $oid; $self->{written} += $is_new },
		$is_new ? () : (refusal => qr/^23503/, heeds_warning => 1)
	};
}

sub needed  { my $self = shift; return values %{ $self->{rows} } }
sub present { my $self = shift; return $self->{servers}->ask('SELECT oid FROM pg_largeobject_metadata') }

1;
