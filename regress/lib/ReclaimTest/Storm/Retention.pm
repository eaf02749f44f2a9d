# A plain table that is converted while it takes rows, and then kept by a
# retention time and a consumer's own offset.  A row is needed until the consumer
# has passed it.  After a while the table is dropped, and it all starts again.
package ReclaimTest::Storm::Retention;

use strict;
use warnings;

use parent 'ReclaimTest::Storm::Partitions';

use Carp qw(croak);

use constant ROWS_PER_TABLE => 200;

sub store_sql { my $self = shift; return "CREATE SCHEMA $self->{name}; CREATE TABLE $self->{name}_offset AS SELECT 0::bigint AS id" }

# Its store comes and goes, so only the worker serves it.
sub is_called { return 0 }

sub setup
{
	my $self = shift;

	@$self{qw(stage rows read)} = ('plain', 0, 0);
	return $self->create_sql;
}

sub create_sql
{
	my $self = shift;
	my $name = $self->{name};

	return "CREATE TABLE $name.$name (id bigserial PRIMARY KEY, n int); UPDATE ${name}_offset SET id = 0";
}

# Starts the conversion beside the writers, and again if a fault ends it.
sub tend
{
	my $self = shift;
	my ($name, $servers) = @$self{qw(name servers)};

	return if $self->{stage} ne 'plain' || $self->{rows} < 20 || $self->{is_converting} && !$self->{wire}->has_news;
	if (delete $self->{is_converting})
	{
		my ($state, $message) = @{ $self->{wire}->reply }{qw(state message)};

		croak "partition_convert: $state $message" if $state && $state !~ /^(?:08006|53100|55P03)/;
	}
	if ($servers->ask("SELECT 1 FROM pg_class WHERE oid = '$name.$name'::regclass AND relkind = 'p'"))
	{
		$self->{conversions}++;
		return $self->{stage} = 'converted';
	}
	$self->{wire} = $servers->connection($self->{wire});
	$self->{wire}->start("CALL partition_convert('$name.$name', 'id', '20', premake => 16, grace => '0')");
	return $self->{is_converting} = 1;
}

sub conversions { my $self = shift; return $self->{conversions} // 0 }

# Forgetting the store takes its history too.
sub start_again
{
	my $self = shift;
	my ($name, $deleted) = ($self->{name}, $self->deleted);

	return {
		sql => "SELECT reclaim_forget('$name'); SELECT reclaim_forget('$name'); DROP TABLE $name.$name; " . $self->create_sql,
		apply => sub { @$self{qw(stage rows read deleted_before)} = ('plain', 0, 0, $deleted) }
	};
}

sub deleted { my $self = shift; return ($self->{deleted_before} // 0) + $self->SUPER::deleted }

# A failover may take back a conversion that the standby never got.
sub choose
{
	my $self = shift;
	my ($name, $rows) = @$self{qw(name rows)};

	return {
		sql => "SELECT topic_create('$name', '$name', retention_time => '20 ms');
			SELECT cursor_create('$name', 'reader', query => 'SELECT id FROM ${name}_offset')",
		apply => sub { $self->{stage} = 'kept' },
		refusal => qr/^42704/
	  }
	  if $self->{stage} eq 'converted';
	return $self->start_again if $self->{stage} eq 'kept' && $rows >= ROWS_PER_TABLE;
	return {
		sql => "UPDATE ${name}_offset SET id = (SELECT id FROM $name.$name WHERE n = $rows - 1)",
		apply => sub { $self->{read} = $rows - 1 }
	  }
	  if $rows > $self->{read} + 1 && rand() < 0.3;
	return {
		sql => "INSERT INTO $name.$name (n) SELECT $rows + generate_series(1, 4)",
		apply => sub { $self->{rows} += 4 }
	};
}

sub refused { my $self = shift; $self->{stage} = 'plain'; return $self->SUPER::refused }

sub present { my $self = shift; return $self->{servers}->ask("SELECT n FROM $self->{name}.$self->{name}") }
sub needed  { my $self = shift; return ($self->{stage} eq 'kept' ? $self->{read} + 1 : 1) .. $self->{rows} }

# The partitions that have been read, and that the writers have left
sub garbage
{
	my $self = shift;

	return if $self->{stage} ne 'kept';
	return $self->{servers}->ask(
		"SELECT tableoid::regclass FROM $self->{name}.$self->{name} GROUP BY 1 HAVING max(n) <= $self->{read}");
}

1;
