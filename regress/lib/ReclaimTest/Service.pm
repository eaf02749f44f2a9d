# What the real storage services of the tests share.  Each listens on 127.0.0.1,
# has one bucket, and stops when the program ends.
#
#   my $s3 = ReclaimTest::Garage->start;    # before the node: it sets the keys
#   my $node = start_node('main');
#   sql($node, $s3->store_sql('files', 'images/'));
#   $s3->put('images/a.png', 'images/b.png');
#   is_deeply([ $s3->list('images/') ], [ 'a.png', 'b.png' ], 'both are there');
#
# The clients here share no code with the extension's, so that each is a check
# on the other.
package ReclaimTest::Service;

use strict;
use warnings;

use Carp       qw(croak);
use File::Path qw(remove_tree);
use File::Temp qw(tempdir);
use HTTP::Tiny;
use IO::Socket::INET;
use JSON::PP    ();
use POSIX       qw(_exit WNOHANG);
use Socket      qw(IPPROTO_TCP TCP_NODELAY);
use Time::HiRes qw(sleep);

my @running;

END
{
	local $? = $?;
	$_->stop for @running;
}

# Starts the server, and puts its keys in the environment.
sub start
{
	my ($class, %options) = @_;
	my $self = bless { %options, owner => $$, http => HTTP::Tiny->new(proxy => undef, http_proxy => undef) },
	  $class;

	push @running, $self;

	# Another process may take a port between our choosing it and its use.
	for (1 .. 5)
	{
		next unless $self->launch;
		$self->set_up;
		return $self;
	}
	croak "$class did not start: see $self->{folder}/log";
}

sub stop
{
	my $self = shift;
	my $pid = $self->{owner} == $$ && delete $self->{pid} or return;

	kill 'KILL', $pid;
	waitpid $pid, 0;
	remove_tree("$self->{folder}/meta");
	return;
}

sub free_ports
{
	my $count = shift;
	my @sockets = map { IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 1) } 1 .. $count;

	return map { $_->sockport } @sockets;
}

# The service's command() puts its data in the folder "meta".
sub launch
{
	my $self = shift;
	my $folder = $self->{folder} = tempdir('service.XXXXXX', DIR => $ENV{PG_RECLAIM_SCRATCH});

	@$self{qw(port other_port)} = free_ports(2);
	my @command = $self->command;

	$self->{pid} = fork // croak "cannot fork: $!";
	if ($self->{pid} == 0)
	{
		chdir $folder and open STDOUT, '>', 'log' and open STDERR, '>&', \*STDOUT and exec 'env', @command;
		_exit(1);
	}
	for (1 .. 3000)
	{
		if (waitpid $self->{pid}, WNOHANG)
		{
			delete $self->{pid};
			return 0;
		}
		return 1 if IO::Socket::INET->new("127.0.0.1:$self->{port}") && $self->is_ready;
		sleep 0.02;
	}
	croak 'timed out waiting for ' . ref $self;
}

sub is_ready { return 1 }
sub port     { my $self = shift; return $self->{port} }
sub endpoint { my $self = shift; return "http://127.0.0.1:$self->{port}" }

# Returns the SQL that creates a store on a prefix of the bucket, or on a whole
# location.  "grace" (0 unless given) and "owner" are arguments of
# reclaim_store_create(); anything else is one of the store's options.
sub store_sql
{
	my ($self, $store, $prefix, %options) = @_;
	my $location = $prefix =~ m{^\w+://} ? $prefix : $self->kind . "://bucket/$prefix";
	my ($grace, $owner) = delete @options{qw(grace owner)};

	%options = (endpoint => $self->endpoint, $self->store_options, %options);
	return sprintf q{SELECT reclaim_store_create(%s, %s, %s, %s, %s, %s)},
	  map { defined ? q{'} . s/'/''/gr . q{'} : 'NULL' } $store, $self->kind, $location, $grace // 0,
	  JSON::PP->new->encode(\%options), $owner;
}

sub escape { my (undef, $text) = @_; return $text =~ s/([^\w.~-])/sprintf '%%%02X', ord $1/gaer }

# Sends what the service's request() has signed, and returns HTTP::Tiny's reply.
sub exchange
{
	my ($self, $method, $target, $headers, $body) = @_;
	my $reply = $self->{http}->request($method, $self->endpoint . $target,
		{ headers => $headers, defined $body ? (content => $body) : () });

	croak "$method $target: $reply->{status} $reply->{content}"
	  unless $reply->{success} || $reply->{status} == 404;

	# HTTP::Tiny sends the headers and the body apart, and would wait between them.
	my $socket = $self->{http}{handle} && $self->{http}{handle}{fh};
	setsockopt $socket, IPPROTO_TCP, TCP_NODELAY, 1 if $socket;
	return $reply;
}

# Writes an object of ten bytes for each key.
sub put
{
	my ($self, @keys) = @_;

	$self->request('PUT', $_, undef, 'x' x 10) for @keys;
	return;
}

# Returns an object's content, or undef.
sub get
{
	my ($self, $key) = @_;
	my $reply = $self->request('GET', $key);

	return $reply->{success} ? $reply->{content} : undef;
}

# Writes the keys PREFIX1 to PREFIXCOUNT, several at a time.
sub put_many
{
	my ($self, $prefix, $count) = @_;

	system(qw(curl --no-progress-meter --parallel --parallel-immediate --parallel-max 4),
		qw(--fail -X PUT -d xxxxxxxxxx), $self->curl_arguments("$prefix\[1-$count]")) == 0
	  or croak 'curl failed';
	return;
}

# Returns the keys under a prefix, in order, without the prefix and without the
# store's marker.  In scalar context, returns their number.
sub list
{
	my ($self, $prefix) = @_;
	my @keys = sort grep { $_ ne '.pg_reclaim' } map { substr $_, length $prefix } $self->all_keys($prefix);

	return @keys;
}

1;
