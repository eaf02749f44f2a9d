# A real S3 server for tests and benchmarks: Garage, on 127.0.0.1.
#
#   need_program('garage');
#   my $s3 = ReclaimTest::Garage->start;    # before the node: it sets AWS_*
#   my $node = start_node('main');
#   sql($node, $s3->store_sql('files', 'images/'));
#   $s3->put('images/a.png', 'images/b.png');
#   is_deeply([ $s3->list('images/') ], [ 'a.png', 'b.png' ], 'both are there');
#
# It has one bucket, and stops when the program ends.  The client here shares
# no code with the extension's, so that each is a check on the other.
package ReclaimTest::Garage;

use strict;
use warnings;

use Carp        qw(croak);
use Digest::MD5 qw(md5_base64);
use Digest::SHA qw(hmac_sha256 hmac_sha256_hex sha256_hex);
use File::Path  qw(remove_tree);
use File::Temp  qw(tempdir);
use HTTP::Tiny;
use IO::Socket::INET;
use JSON::PP    ();
use POSIX       qw(_exit strftime WNOHANG);
use Socket      qw(IPPROTO_TCP TCP_NODELAY);
use Time::HiRes qw(sleep);

use constant {
	BUCKET => 'bucket',
	REGION => 'garage',
	KEY_ID => 'GK' . '1234' x 6,
	SECRET => '5ec2e7' x 10 . 'abcd',
};

my @running;

END
{
	local $? = $?;
	$_->stop for @running;
}

# Starts the server, and puts its keys in the environment.
sub start
{
	my $class = shift;
	my $self = bless { owner => $$, http => HTTP::Tiny->new(proxy => undef, http_proxy => undef) },
	  $class;

	push @running, $self;

	# Another process may take a port between our choosing it and its use.
	for (1 .. 5)
	{
		next unless $self->launch;
		$self->set_up;
		@ENV{qw(AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY)} = (KEY_ID, SECRET);
		return $self;
	}
	croak "garage did not start: see $self->{folder}/log";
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

sub launch
{
	my $self = shift;
	my $folder = $self->{folder} = tempdir('garage.XXXXXX', DIR => $ENV{PG_RECLAIM_SCRATCH});
	my ($port, $rpc_port) = free_ports(2);

	$self->{port} = $port;
	open my $file, '>', "$folder/garage.toml" or croak "cannot write in $folder: $!";
	print {$file} <<"TOML";
metadata_dir = "$folder/meta"
data_dir = "$folder/data"
db_engine = "lmdb"
lmdb_map_size = "4G"
replication_factor = 1
rpc_bind_addr = "127.0.0.1:$rpc_port"
rpc_public_addr = "127.0.0.1:$rpc_port"
rpc_secret = "${\ ('0123' x 16) }"

[s3_api]
api_bind_addr = "127.0.0.1:$port"
s3_region = "${\ REGION }"
root_domain = ".localhost"
TOML
	close $file or croak "cannot write in $folder: $!";

	$self->{pid} = fork // croak "cannot fork: $!";
	if ($self->{pid} == 0)
	{
		$ENV{RUST_LOG} = 'error';
		open STDOUT, '>', "$folder/log" and open STDERR, '>&', \*STDOUT
		  and exec 'garage', '-c', "$folder/garage.toml", 'server';
		_exit(1);
	}
	for (1 .. 3000)
	{
		if (waitpid $self->{pid}, WNOHANG)
		{
			delete $self->{pid};
			return 0;
		}
		return 1 if -e "$folder/meta/node_key.pub" && IO::Socket::INET->new("127.0.0.1:$port");
		sleep 0.02;
	}
	croak 'timed out waiting for garage';
}

# Runs a command of Garage's own, and returns its output.
sub admin
{
	my ($self, @arguments) = @_;
	my $output = qx{garage -c '$self->{folder}/garage.toml' @arguments 2>&1};

	croak "garage @arguments: $output" if $?;
	return $output;
}

sub set_up
{
	my $self = shift;
	my ($id) = $self->admin(qw(node id -q)) =~ /^([0-9a-f]{64})/m;

	$self->admin(qw(layout assign -z here -c 1G), $id);
	$self->admin(qw(layout apply --version 1));
	$self->admin(qw(key import --yes), KEY_ID, SECRET);
	$self->admin(qw(bucket create), BUCKET);
	$self->admin(qw(bucket allow --read --write), BUCKET, '--key', KEY_ID);
	return;
}

sub port     { my $self = shift; return $self->{port} }
sub endpoint { my $self = shift; return "http://127.0.0.1:$self->{port}" }

# Returns the SQL that creates a store on a prefix of the bucket, or on a whole
# "s3://" location.  "grace" (0 unless given) and "owner" are arguments of
# reclaim_store_create(); anything else is one of the store's options.
sub store_sql
{
	my ($self, $store, $prefix, %options) = @_;
	my $location = $prefix =~ m{^\w+://} ? $prefix : 's3://' . BUCKET . "/$prefix";
	my ($grace, $owner) = delete @options{qw(grace owner)};

	%options = (endpoint => $self->endpoint, region => REGION, %options);
	return sprintf q{SELECT reclaim_store_create(%s, 's3', %s, %s, %s, %s)},
	  map { defined ? q{'} . s/'/''/gr . q{'} : 'NULL' } $store, $location, $grace // 0,
	  JSON::PP->new->encode(\%options), $owner;
}

sub escape { my $text = shift; return $text =~ s/([^\w.~-])/sprintf '%%%02X', ord $1/gaer }

# Sends a signed request, and returns HTTP::Tiny's reply.  Keys are bytes.
sub request
{
	my ($self, $method, $key, $query, $body) = @_;
	my $path = '/' . BUCKET . '/' . escape($key) =~ s/%2F/\//gr;
	my $now = strftime('%Y%m%dT%H%M%SZ', gmtime);
	my @scope = (substr($now, 0, 8), REGION, 's3', 'aws4_request');
	my $hash = sha256_hex($body // '');
	my $signed = 'host;x-amz-content-sha256;x-amz-date';
	my $signing_key = 'AWS4' . SECRET;

	$query = join '&', map { "$_=" . escape($query->{$_}) } sort keys %{ $query // {} };
	$signing_key = hmac_sha256($_, $signing_key) for @scope;
	my $canonical = join "\n", $method, $path, $query, "host:127.0.0.1:$self->{port}",
	  "x-amz-content-sha256:$hash", "x-amz-date:$now", '', $signed, $hash;
	my $signature = hmac_sha256_hex(
		join("\n", 'AWS4-HMAC-SHA256', $now, join('/', @scope), sha256_hex($canonical)),
		$signing_key);
	my %headers = (
		'x-amz-date' => $now,
		'x-amz-content-sha256' => $hash,
		'content-md5' => md5_base64($body // '') . '==',
		authorization => 'AWS4-HMAC-SHA256 Credential=' . join('/', KEY_ID, @scope)
		  . ",SignedHeaders=$signed,Signature=$signature");

	my $reply = $self->{http}->request($method, $self->endpoint . $path . ($query ? "?$query" : ''),
		{ headers => \%headers, defined $body ? (content => $body) : () });
	croak "$method $path: $reply->{status} $reply->{content}"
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

# Returns the keys under a prefix, in order, without the prefix and without the
# store's marker.  In scalar context, returns their number.
sub list
{
	my ($self, $prefix) = @_;
	my %query = ('list-type' => 2, 'encoding-type' => 'url', prefix => $prefix);
	my @keys;

	do
	{
		my $page = $self->request('GET', '', \%query)->{content};

		push @keys, map { s/%(..)/chr hex $1/ger } $page =~ m{<Key>(.*?)</Key>}g;
		($query{'continuation-token'}) = $page =~ m{<NextContinuationToken>(.*?)<};
	} while $query{'continuation-token'};
	@keys = sort grep { $_ ne '.pg_reclaim' } map { substr $_, length $prefix } @keys;
	return @keys;
}

1;
