# Deleting S3 objects: the purge, against bare multi-object deletes and rclone.
use strict;
use warnings;

use lib 'regress/lib';

use Carp        qw(croak);
use Digest::MD5 qw(md5_base64);
use Digest::SHA qw(sha256_hex);
use ReclaimBench;
use ReclaimTest::Garage;

if (!grep { -x "$_/garage" } split /:/, $ENV{PATH})
{
	print "\ns3: SKIPPED, because garage is not installed\n";
	exit;
}

my $s3 = ReclaimTest::Garage->start;
my $prefix = 'files/';
my $count = scaled(10_000);
my $bucket = ReclaimTest::Garage::BUCKET;
my @parallel = qw(curl --no-progress-meter --parallel --parallel-immediate --parallel-max 4);
my @signed = (
	qw(--fail -o /dev/null --aws-sigv4), 'aws:amz:' . ReclaimTest::Garage::REGION . ':s3',
	'--user', ReclaimTest::Garage::KEY_ID . ':' . ReclaimTest::Garage::SECRET);

start_server();

sub url { return $s3->endpoint . "/$bucket" }

# Garage slows down as it ages, so each run gets a new one with the objects.
sub fill
{
	$s3->stop;
	$s3 = ReclaimTest::Garage->start;
	run_program(@parallel, @signed, qw(-X PUT -d xxxxxxxxxx -H),
		'x-amz-content-sha256: ' . sha256_hex('x' x 10), url() . "/$prefix\[1-$count]");
	return;
}

sub is_empty { return !$s3->list($prefix) }

sub condemn
{
	fill();
	return condemn_numbered($s3->store_sql('files', $prefix), $count);
}

# Returns curl's arguments for ready-made requests of 1,000 keys.
sub prepare_requests
{
	my $folder = make_folder();
	my @keys = 1 .. $count;
	my @arguments;

	fill();
	while (my @some = splice @keys, 0, 1000)
	{
		my $path = "$folder/$some[0]";
		my $body = join '', '<Delete>', (map { "<Object><Key>$prefix$_</Key></Object>" } @some), '</Delete>';

		open my $file, '>', $path or croak "cannot write $path: $!";
		print {$file} $body;
		close $file or croak "cannot write $path: $!";
		push @arguments, @arguments ? '--next' : (), @signed, '--data-binary', "\@$path",
		  '-H', 'Content-MD5: ' . md5_base64($body) . '==',
		  '-H', 'x-amz-content-sha256: ' . sha256_hex($body), url() . '/?delete=';
	}
	return @arguments;
}

sub rclone_delete
{
	return run_program(
		qw(rclone delete --quiet --config /dev/null --s3-provider Other),
		'--s3-endpoint', $s3->endpoint,
		'--s3-region', ReclaimTest::Garage::REGION,
		'--s3-access-key-id', ReclaimTest::Garage::KEY_ID,
		'--s3-secret-access-key', ReclaimTest::Garage::SECRET,
		":s3:$bucket/$prefix");
}

# Like the purge, curl has four requests in flight.
my %seconds = measure(
	ours => { setup => \&condemn, run => sub { sql('CALL reclaim_purge()') }, check => \&is_empty },
	bare => { setup => \&prepare_requests, run => sub { run_program(@parallel, @_) }, check => \&is_empty },
	rclone => { setup => \&fill, run => \&rclone_delete, check => \&is_empty });
report_ratio("purge $count S3 objects / bare multi-object deletes", @seconds{qw(ours bare)}, at_most => 1.15);
report_ratio("purge $count S3 objects / rclone delete", @seconds{qw(ours rclone)}, at_most => 1);
