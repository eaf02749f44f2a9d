# A connection that speaks PostgreSQL's simple query protocol itself.  The storm
# reconnects thousands of times, which is too slow with a psql for each.
package ReclaimTest::Storm::Wire;

use strict;
use warnings;

use Carp qw(croak);
use IO::Select;
use IO::Socket::UNIX;
use PostgreSQL::Test::Utils ();

use constant { PROTOCOL_3 => 3 << 16, CONNECTION_LOST => '08006' };

# Returns nothing if the server takes no connections.
sub new
{
	my ($class, $node) = @_;
	my $socket = IO::Socket::UNIX->new($node->host . '/.s.PGSQL.' . $node->port) or return;
	my $self = bless { socket => $socket, buffer => '', is_open => 1 }, $class;

	$self->send_message('',
		pack 'N(Z*)*', PROTOCOL_3, user => scalar getpwuid $>, database => 'postgres', '');
	return if $self->reply->{state};
	return $self;
}

sub pid     { my $self = shift; return $self->{pid} }
sub is_open { my $self = shift; return $self->{is_open} }

sub send_message
{
	my ($self, $type, $body) = @_;
	local $SIG{PIPE} = 'IGNORE';

	syswrite $self->{socket}, $type . pack('N', 4 + length $body) . $body;
	return;
}

sub start
{
	my ($self, $sql) = @_;

	$self->{sql} = $sql;
	return $self->send_message('Q', "$sql\0");
}

# Whether the server has said something, or hung up, within so many seconds
sub has_news
{
	my ($self, $seconds) = @_;

	return scalar IO::Select->new($self->{socket})->can_read($seconds // 0);
}

sub read_bytes
{
	my ($self, $count) = @_;

	while (length $self->{buffer} < $count)
	{
		$self->has_news($PostgreSQL::Test::Utils::timeout_default)
		  or croak 'timed out waiting for ' . ($self->{sql} // 'a connection');
		sysread $self->{socket}, $self->{buffer}, 65536, length $self->{buffer} or return;
	}
	return substr $self->{buffer}, 0, $count, '';
}

# Waits for the reply: { rows, notices, state, message }.  A row is its first
# column.
# There is a state after an error, and after a commit that stopped waiting for
# the standby, which PostgreSQL reports as a success with a warning.
sub reply
{
	my $self = shift;
	my %reply = (rows => [], notices => '');

	while (defined(my $head = $self->read_bytes(5)))
	{
		my ($type, $length) = unpack 'aN', $head;
		my $body = $self->read_bytes($length - 4) // last;

		return \%reply if $type eq 'Z';
		$self->{pid} = unpack 'N', $body if $type eq 'K';
		push @{ $reply{rows} }, unpack 'x2 N/a', $body if $type eq 'D';
		$reply{notices} .= $body if $type eq 'N';
		next unless $type eq 'E' || $type eq 'N' && $body =~ /wait for synchronous replication/;

		my %fields = $body =~ /([^\0])([^\0]*)\0/g;
		$reply{state} = $fields{C} =~ /^01/ ? '57014' : $fields{C};
		$reply{message} = join ' ', grep { defined } @fields{qw(M D)};
	}
	$self->{is_open} = 0;
	return { message => 'the connection was lost', %reply, state => CONNECTION_LOST };
}

sub query
{
	my ($self, $sql) = @_;

	$self->start($sql);
	return $self->reply;
}

1;
