# Stands in front of Garage, to do what a healthy server will not.
#
#   my $faults = ReclaimTest::S3Faults->start($s3);
#   sql($node, $s3->store_sql('files', 'images/', endpoint => $faults->endpoint));
#   $faults->answer(sub { $_[0]{method} eq 'POST' ? s3_error(503, 'SlowDown') : undef });
#
# The function gets each request, as { method, path, query, headers, body }.  It
# returns the bytes of a reply, STALL, or undef to let Garage answer.  It runs in
# one other process, so it can count requests but cannot change our variables.
package ReclaimTest::S3Faults;

use strict;
use warnings;

use Carp       qw(croak);
use Exporter   qw(import);
use File::Temp qw(tempfile);
use IO::Socket::INET;
use JSON::PP    qw(decode_json encode_json);
use POSIX       qw(_exit);
use Time::HiRes qw(time);

use constant STALL => \'stall';

our @EXPORT_OK = qw(STALL http_reply s3_error keys_of delete_result listing);

my @running;

END
{
	local $? = $?;
	$_->stop for @running;
}

sub start
{
	my ($class, $garage) = @_;
	my $self = bless { owner => $$, garage => $garage }, $class;

	$self->{socket} = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 64)
	  or croak "cannot listen: $!";
	push @running, $self;
	$self->answer;
	return $self;
}

sub port     { my $self = shift; return $self->{socket}->sockport }
sub endpoint { my $self = shift; return 'http://127.0.0.1:' . $self->port }

sub stop
{
	my $self = shift;
	my $pid = $self->{owner} == $$ && delete $self->{pid} or return;

	kill 'KILL', $pid;
	waitpid $pid, 0;
	return;
}

# From now on, answer with this function, or with none.  Cuts stalled requests.
sub answer
{
	my ($self, $function) = @_;

	$self->stop;
	(my $log, $self->{log}) = tempfile(DIR => $ENV{PG_RECLAIM_SCRATCH});
	$self->{pid} = fork // croak "cannot fork: $!";
	return if $self->{pid};

	@SIG{qw(INT TERM PIPE)} = qw(DEFAULT DEFAULT IGNORE);
	$log->autoflush(1);
	eval { $self->serve($function // sub { }, $log); 1 } or print STDERR $@;
	return _exit(1);
}

# Returns the requests since answer(), each with its "time"; or one method's.
sub requests
{
	my ($self, $method) = @_;

	open my $log, '<', $self->{log} or croak "cannot read $self->{log}: $!";
	my @requests = grep { !$method || $_->{method} eq $method }
	  map { decode_json($_) } grep { /\n\z/ } readline $log;
	return @requests;
}

sub serve
{
	my ($self, $function, $log) = @_;
	my @stalled;

	while (my $client = $self->{socket}->accept)
	{
		my $request = read_request($client) or next;

		print {$log} encode_json({ %$request, raw => undef, body => undef }), "\n";
		my $reply = $function->({ %$request, client => $client }) // $self->pass_on($request);
		if   (ref $reply) { push @stalled, $client }
		else              { print {$client} $reply }
	}
	return;
}

sub read_request
{
	my $client = shift;
	my $head = do { local $/ = "\r\n\r\n"; readline $client } // return;
	my ($method, $path, $query) = $head =~ /^(\w+) ([^? ]+)\??(\S*)/ or return;
	my %headers = map { /^(.*?): *(.*)/ ? (lc $1, $2) : () } split /\r\n/, $head;

	print {$client} "HTTP/1.1 100 Continue\r\n\r\n" if $headers{expect};
	read $client, my $body, $headers{'content-length'} // 0;
	return {
		method => $method,
		path => $path,
		query => { map { s/%(..)/chr hex $1/ger } map { split /=/, $_, 2 } split /&/, $query },
		headers => \%headers,
		body => $body,
		time => time,
		raw => ($head =~ s/\r\n\z/Connection: close\r\n\r\n/r) . $body
	};
}

# The Host header is left as it was signed.
sub pass_on
{
	my ($self, $request) = @_;
	my $garage = IO::Socket::INET->new('127.0.0.1:' . $self->{garage}->port)
	  or croak "cannot reach garage: $!";

	print {$garage} $request->{raw};
	local $/ = undef;
	return readline $garage;
}

sub http_reply
{
	my ($status, $body, @headers) = @_;

	return join "\r\n", "HTTP/1.1 $status Status", 'Connection: close',
	  'Content-Length: ' . length $body, @headers, '', $body;
}

sub s3_error
{
	my ($status, $code, $message, @headers) = @_;

	$message //= 'So sorry.';
	return http_reply($status, "<Error><Code>$code</Code><Message>$message</Message></Error>", @headers);
}

# The keys of a multi-object delete, as its XML spells them
sub keys_of
{
	my $request = shift;
	my @keys = $request->{body} =~ m{<Key>(.*?)</Key>}g;

	return @keys;
}

sub delete_result
{
	my @verdicts = @_;

	return '<DeleteResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">'
	  . join('', @verdicts) . '</DeleteResult>';
}

# A page of objects of ten bytes.  With no token it is the last.
sub listing
{
	my ($token, @keys) = @_;

	return join '', '<ListBucketResult><EncodingType>url</EncodingType><KeyCount>',
	  scalar @keys, '</KeyCount>',
	  defined $token
	  ? "<IsTruncated>true</IsTruncated><NextContinuationToken>$token</NextContinuationToken>"
	  : '<IsTruncated>false</IsTruncated>',
	  (map { "<Contents><Key>$_</Key><Size>10</Size></Contents>" } @keys),
	  '</ListBucketResult>';
}

1;
