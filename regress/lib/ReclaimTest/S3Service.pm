# The client for the S3 servers of the tests: see ReclaimTest::Service.
package ReclaimTest::S3Service;

use strict;
use warnings;

use parent 'ReclaimTest::Service';

use Digest::MD5 qw(md5_base64);
use Digest::SHA qw(hmac_sha256 hmac_sha256_hex sha256_hex);
use Exporter    qw(import);
use POSIX       qw(strftime);

use constant {
	BUCKET => 'bucket',
	REGION => 'garage',
	KEY_ID => 'GK' . '1234' x 6,
	SECRET => '5ec2e7' x 10 . 'abcd',
};

our @EXPORT_OK = qw(BUCKET REGION KEY_ID SECRET);

sub kind          { return 's3' }
sub store_options { return (region => REGION) }

sub start
{
	my ($class, @options) = @_;

	@ENV{qw(AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY)} = (KEY_ID, SECRET);
	return $class->SUPER::start(@options);
}

# Sends a signed request, and returns HTTP::Tiny's reply.  Keys are bytes.
# Any "x-amz-" headers come last.
sub request
{
	my ($self, $method, $key, $query, $body, %extra) = @_;
	my $path = '/' . BUCKET . '/' . $self->escape($key) =~ s/%2F/\//gr;
	my $now = strftime('%Y%m%dT%H%M%SZ', gmtime);
	my @scope = (substr($now, 0, 8), REGION, 's3', 'aws4_request');
	my $hash = sha256_hex($body // '');
	my %signed = (%extra, 'x-amz-content-sha256' => $hash, 'x-amz-date' => $now);
	my $names = join ';', 'host', sort keys %signed;
	my $signing_key = 'AWS4' . SECRET;

	$query = join '&', map { "$_=" . $self->escape($query->{$_}) } sort keys %{ $query // {} };
	$signing_key = hmac_sha256($_, $signing_key) for @scope;
	my $canonical = join "\n", $method, $path, $query, "host:127.0.0.1:$self->{port}",
	  (map { "$_:$signed{$_}" } sort keys %signed), '', $names, $hash;
	my $signature = hmac_sha256_hex(
		join("\n", 'AWS4-HMAC-SHA256', $now, join('/', @scope), sha256_hex($canonical)),
		$signing_key);
	my %headers = (
		%signed,
		'content-md5' => md5_base64($body // '') . '==',
		authorization => 'AWS4-HMAC-SHA256 Credential=' . join('/', KEY_ID, @scope)
		  . ",SignedHeaders=$names,Signature=$signature");

	return $self->exchange($method, $path . ($query ? "?$query" : ''), \%headers, $body);
}

sub curl_arguments
{
	my ($self, $keys) = @_;

	return ('--aws-sigv4', 'aws:amz:' . REGION . ':s3', '--user', KEY_ID . ':' . SECRET,
		'-H', 'x-amz-content-sha256: ' . sha256_hex('x' x 10), $self->endpoint . '/' . BUCKET . "/$keys");
}

sub all_keys
{
	my ($self, $prefix) = @_;
	my %query = ('list-type' => 2, 'encoding-type' => 'url', prefix => $prefix);
	my @keys;

	do
	{
		my $page = $self->request('GET', '', \%query)->{content};

		push @keys, map { tr/+/ /r =~ s/%(..)/chr hex $1/ger } $page =~ m{<Key>(.*?)</Key>}g;
		($query{'continuation-token'}) = $page =~ m{<NextContinuationToken>(.*?)<};
	} while $query{'continuation-token'};
	return @keys;
}

1;
