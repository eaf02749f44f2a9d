# Deleting Azure blobs: the purge, against bare batch requests and rclone.
use strict;
use warnings;

use lib 'regress/lib';

use Carp qw(croak);
use ReclaimBench;
use ReclaimTest::Azurite;

if (!grep { -x "$_/azurite-blob" } split /:/, $ENV{PATH})
{
	print "\nazure: SKIPPED, because azurite is not installed\n";
	exit;
}

my $azure = ReclaimTest::Azurite->start;
my $prefix = 'files/';
my $count = scaled(2000);
my $sas = $azure->sas;

# All three use one SAS token, as Azurite's time depends on the kind of credentials.
delete $ENV{AZURE_STORAGE_KEY};
$ENV{AZURE_STORAGE_SAS_TOKEN} = $sas;

# Azurite takes seconds over a batch, and the peers wait without a limit too.
start_server(settings => { 'pg_reclaim.io_timeout' => '5min' });

# Azurite slows down as it ages, so each run gets a new one with the blobs.
sub fill
{
	$azure->stop;
	$azure = ReclaimTest::Azurite->start;
	return $azure->put_many($prefix, $count);
}

sub is_empty { return !$azure->list($prefix) }

sub condemn
{
	fill();
	return condemn_numbered($azure->store_sql('files', $prefix), $count);
}

sub part
{
	my $key = shift;

	return join "\r\n", '--part', 'Content-Type: application/http', 'Content-Transfer-Encoding: binary',
	  "Content-ID: $key", '', 'DELETE /' . ReclaimTest::Azurite::ACCOUNT . "/bucket/$prefix$key?$sas HTTP/1.1",
	  'x-ms-delete-snapshots: include', 'Content-Length: 0', '', '';
}

# Returns curl's arguments for ready-made batches of 256 keys.
sub prepare_requests
{
	my $folder = make_folder();
	my @keys = 1 .. $count;
	my @arguments;

	fill();
	while (my @some = splice @keys, 0, 256)
	{
		my $path = "$folder/$some[0]";

		open my $file, '>', $path or croak "cannot write $path: $!";
		print {$file} (map { part($_) } @some), "--part--\r\n";
		close $file or croak "cannot write $path: $!";
		push @arguments, @arguments ? '--next' : (), qw(--fail -o /dev/null --data-binary), "\@$path",
		  '-H', 'Content-Type: multipart/mixed; boundary=part', $azure->endpoint . "/bucket?restype=container&comp=batch&$sas";
	}
	return @arguments;
}

sub rclone_delete
{
	return run_program(qw(rclone delete --quiet --config /dev/null --azureblob-sas-url),
		$azure->endpoint . "/bucket?$sas", ":azureblob:bucket/$prefix");
}

# Like the purge, curl has four requests in flight.
my @curl = qw(curl --no-progress-meter --parallel --parallel-immediate --parallel-max 4);
my %seconds = measure(
	ours => { setup => \&condemn, run => sub { sql('CALL reclaim_purge()') }, check => \&is_empty },
	bare => { setup => \&prepare_requests, run => sub { run_program(@curl, @_) }, check => \&is_empty },
	rclone => { setup => \&fill, run => \&rclone_delete, check => \&is_empty });
report_ratio("purge $count Azure blobs / bare batch requests", @seconds{qw(ours bare)}, at_most => 1.15);
report_ratio("purge $count Azure blobs / rclone delete", @seconds{qw(ours rclone)}, at_most => 1);
