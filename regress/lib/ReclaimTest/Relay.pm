# The network to a server: a port of 127.0.0.1 that leads to its Unix socket.
#
#   my $relay = ReclaimTest::Relay->start($node);
#   $relay->cut;       # connections break, and new ones are closed
#   $relay->stall;     # nothing gets through, until it all arrives late
#   $relay->mend;      # optionally, to another server
package ReclaimTest::Relay;

use strict;
use warnings;

use Carp qw(croak);
use IO::Select;
use IO::Socket::INET;
use IO::Socket::UNIX;
use POSIX  qw(_exit);
use Socket qw(IPPROTO_TCP TCP_NODELAY);

my @running;

END
{
	local $? = $?;
	$_->stop for @running;
}

sub start
{
	my ($class, $node) = @_;
	my $self = bless { owner => $$ }, $class;

	$self->{socket} = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 64) or croak "cannot listen: $!";
	push @running, $self;
	$self->mend($node);
	return $self;
}

sub port { my $self = shift; return $self->{socket}->sockport }
sub cut  { my $self = shift; return $self->restart(undef) }

sub stall
{
	my $self = shift;

	$self->{is_stalled} = kill 'STOP', $self->{pid};
	return;
}

sub mend
{
	my ($self, $node) = @_;

	return kill 'CONT', $self->{pid} if delete $self->{is_stalled} && !$node;
	$self->{node} = $node // $self->{node};
	return $self->restart($self->{node}->host . '/.s.PGSQL.' . $self->{node}->port);
}

sub stop
{
	my $self = shift;
	my $pid = $self->{owner} == $$ && delete $self->{pid} or return;

	kill 'KILL', $pid;
	waitpid $pid, 0;
	return;
}

sub restart
{
	my ($self, $path) = @_;

	$self->stop;
	$self->{pid} = fork // croak "cannot fork: $!";
	return if $self->{pid};

	# It must not keep the pipes of the test's other children open.
	my $null = POSIX::open('/dev/null');
	POSIX::dup2($null, $_) for grep { $_ != fileno $self->{socket} } 0 .. 255;
	local @SIG{qw(PIPE INT TERM)} = qw(IGNORE DEFAULT DEFAULT);
	eval { $self->forward($path); 1 } or _exit(1);
	return _exit(0);
}

sub forward
{
	my ($self, $path) = @_;
	my $sockets = IO::Select->new($self->{socket});
	my %other_end;

	while (getppid == $self->{owner})
	{
		for my $from ($sockets->can_read(1))
		{
			if ($from == $self->{socket})
			{
				my $client = $from->accept or next;
				my $server = $path && IO::Socket::UNIX->new($path) or next;

				$client->setsockopt(IPPROTO_TCP, TCP_NODELAY, 1);
				@other_end{ $client, $server } = ($server, $client);
				$sockets->add($client, $server);
			}
			elsif (my $to = $other_end{$from})
			{
				my $bytes;

				next if sysread($from, $bytes, 65536) && $to->print($bytes);
				$sockets->remove(delete @other_end{ $from, $to });
				$_->close for $from, $to;
			}
		}
	}
	return;
}

1;
