# A real S3 server that has versions and Object Lock: see ReclaimTest::Service.
# With "versioned => 1" its bucket has both.
package ReclaimTest::MinIO;

use strict;
use warnings;

use parent 'ReclaimTest::S3Service';

use ReclaimTest::S3Service qw(REGION KEY_ID SECRET);

sub command
{
	my $self = shift;

	return (
		qw(MINIO_UPDATE=off MINIO_CALLHOME_ENABLE=off MINIO_BROWSER=off MINIO_DRIVE_SYNC=off),
		'MINIO_SITE_REGION=' . REGION, 'MINIO_ROOT_USER=' . KEY_ID, 'MINIO_ROOT_PASSWORD=' . SECRET,
		qw(minio server --quiet --certs-dir certs meta), '--address' => "127.0.0.1:$self->{port}");
}

# It listens before it can serve.
sub is_ready
{
	my $self = shift;

	return eval { $self->request('GET', '', { location => '' })->{content} =~ /NoSuchBucket/ };
}

sub set_up
{
	my $self = shift;

	$self->request('PUT', '', undef, '', $self->{versioned} ? ('x-amz-bucket-object-lock-enabled' => 'true') : ());
	return;
}

# Returns how many versions and delete markers a key has.
sub versions
{
	my ($self, $key) = @_;
	my $page = $self->request('GET', '', { versions => '', prefix => $key })->{content};

	return scalar grep { $_ eq $key } $page =~ m{<Key>(.*?)</Key>}g;
}

1;
