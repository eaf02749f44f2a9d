# Microsoft's emulator of Azure Blob Storage: see ReclaimTest::Service.  With
# "tls => FOLDER" it serves cert.pem and key.pem, and takes bearer tokens.
package ReclaimTest::Azurite;

use strict;
use warnings;

use parent 'ReclaimTest::Service';

use Digest::SHA  qw(hmac_sha256_base64);
use MIME::Base64 qw(decode_base64);

use constant {
	ACCOUNT => 'tests',
	KEY => 'Az+5ec/2e7' x 8 . 'abcdeA==',
	SAS_VERSION => '2021-08-06',
};

sub kind          { return 'azure' }
sub store_options { return (account => ACCOUNT) }

sub command
{
	my $self = shift;
	my $tls = $self->{tls};

	return (
		'AZURITE_ACCOUNTS=' . ACCOUNT . ':' . KEY,
		qw(azurite-blob --blobHost 127.0.0.1 --disableTelemetry --inMemoryPersistence --silent),
		'--blobPort' => $self->{port},
		$tls ? (qw(--oauth basic), '--cert' => "$tls/cert.pem", '--key' => "$tls/key.pem") : ());
}

sub endpoint
{
	my $self = shift;

	return ($self->{tls} ? 'https' : 'http') . "://127.0.0.1:$self->{port}/" . ACCOUNT;
}

sub set_up
{
	my $self = shift;

	$ENV{AZURE_STORAGE_KEY} = KEY;
	system(qw(curl --no-progress-meter --fail -X PUT -d), '', $self->{tls} ? ('--cacert', "$self->{tls}/cert.pem") : (),
		$self->endpoint . '/bucket?restype=container&' . $self->account_sas) == 0
	  or die 'cannot create the container';
	return;
}

sub query
{
	my ($self, %query) = @_;

	return join '&', map { "$_=" . $self->escape($query{$_}) } sort keys %query;
}

sub signature
{
	my @lines = @_;

	return hmac_sha256_base64(join("\n", @lines), decode_base64(KEY)) . '=';
}

sub account_sas
{
	my $self = shift;
	my ($rights, $expiry) = ('rwdlc', '2100-01-01T00:00:00Z');

	return $self->query(sv => SAS_VERSION, ss => 'b', srt => 'co', sp => $rights, se => $expiry,
		sig => signature(ACCOUNT, $rights, 'b', 'co', '', $expiry, '', '', SAS_VERSION, '', ''));
}

# A token for the container.  Takes the options "rights" and "expiry".
sub sas
{
	my ($self, %options) = @_;
	my ($rights, $expiry) = ($options{rights} // 'rcwdl', $options{expiry} // '2100-01-01T00:00:00Z');

	return $self->query(sv => SAS_VERSION, sr => 'c', sp => $rights, se => $expiry,
		sig => signature($rights, '', $expiry, '/blob/' . ACCOUNT . '/bucket', ('') x 3, SAS_VERSION, 'c', ('') x 7));
}

# Sends a request, and returns HTTP::Tiny's reply.  Keys are bytes.
sub request
{
	my ($self, $method, $key, $query, $body, %headers) = @_;
	my $path = length $key ? '/' . $self->escape($key) =~ s/%2F/\//gr : '';

	$headers{'x-ms-blob-type'} = 'BlockBlob' if $method eq 'PUT' && !$query;
	return $self->exchange($method, "/bucket$path?" . join('&', $query ? $self->query(%$query) : (), $self->sas),
		\%headers, $body);
}

sub curl_arguments
{
	my ($self, $keys) = @_;

	return ('-H', 'x-ms-blob-type: BlockBlob', '-H', 'Content-Type: text/plain',
		$self->{tls} ? ('--cacert', "$self->{tls}/cert.pem") : (), $self->endpoint . "/bucket/$keys?" . $self->sas);
}

sub unescape
{
	my $text = shift;
	my %named = (amp => '&', lt => '<', gt => '>', quot => '"', apos => q{'});

	return $text =~ s/&(?:#x(\w+)|(\w+));/defined $1 ? chr hex $1 : $named{$2}/ger;
}

sub all_keys
{
	my ($self, $prefix) = @_;
	my %query = (restype => 'container', comp => 'list', include => 'snapshots', prefix => $prefix);
	my @keys;

	do
	{
		my $page = $self->request('GET', '', \%query)->{content};

		push @keys, map { unescape($_) } $page =~ m{<Name>(.*?)</Name>}gs;
		($query{marker}) = map { unescape($_) } $page =~ m{<NextMarker>(.+?)<};
	} while $query{marker};
	return @keys;
}

1;
