# A topic on partitions.  A row is needed until both cursors have passed it.
package ReclaimTest::Storm::Outbox;

use strict;
use warnings;

use parent 'ReclaimTest::Storm::Partitions';

use List::Util qw(max min);

use constant IDS_PER_PARTITION => 8;

# Rows are numbered by "n", because rollbacks and crashes leave gaps in the ids.
sub setup
{
	my $self = shift;
	my ($name, $size) = ($self->{name}, IDS_PER_PARTITION);

	@$self{qw(rows places)} = (0, { a => 0, b => 0 });
	return <<"SQL";
CREATE TABLE $name.t_0 PARTITION OF $name.t FOR VALUES FROM (0) TO ($size);
CREATE TABLE ${name}_made AS SELECT 0 AS newest;
CREATE FUNCTION $name.premake() RETURNS void LANGUAGE plpgsql AS \$\$
BEGIN
    FOR p IN (SELECT newest + 1 FROM ${name}_made) .. (SELECT last_value / $size + 1 FROM $name.t_id_seq) LOOP
        EXECUTE format('CREATE TABLE $name.t_%s PARTITION OF $name.t FOR VALUES FROM (%s) TO (%s)',
                       p, p * $size, (p + 1) * $size);
        UPDATE ${name}_made SET newest = p;
    END LOOP;
END \$\$;
SELECT topic_create('$name', '$name', cursors => '{a,b}')
SQL
}

# No cursor reads the newest row, so there is always one that is needed.
sub choose
{
	my $self = shift;
	my ($name, $rows) = @$self{qw(name rows)};
	my $cursor = $self->pick(qw(a b));
	my $place = $self->{places}{$cursor};
	my $unread = $rows - 1 - $place;
	my $dice = rand;

	return {
		sql => "SELECT $name.premake(); INSERT INTO $name.t (n) SELECT $rows + generate_series(1, 4)",
		apply => sub { $self->{rows} += 4 }
	  }
	  if $dice < 0.35 || $unread < 1;
	return $self->move('ack', $cursor, $place + $unread - int rand min(4, $unread)) if $dice < 0.85;

	# The row may be gone, which makes its id NULL, or be on its way.
	return { %{ $self->move('seek', $cursor, max(1, $place - int rand 10)) }, refusal => qr/^(?:22004|55000)/ };
}

sub move
{
	my ($self, $verb, $cursor, $place) = @_;
	my $name = $self->{name};

	return {
		sql => "SELECT topic_horizon('$name');
			SELECT cursor_$verb('$name', '$cursor', (SELECT id FROM $name.t WHERE n = $place))",
		apply => sub { $self->{places}{$cursor} = $place }
	};
}

sub needed
{
	my $self = shift;

	return min(values %{ $self->{places} }) + 1 .. $self->{rows};
}

# Every partition below that of the first needed row
sub garbage
{
	my $self = shift;
	my ($first) = $self->needed or return;

	return $self->tables("substring(relname FROM '\\d+')::int < (SELECT id / ${\ IDS_PER_PARTITION }
		FROM $self->{name}.t WHERE n = $first)");
}

1;
