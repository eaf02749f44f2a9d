# AWS's config file and variables, and keys from a program.
use strict;
use warnings;

use POSIX                   qw(strftime);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use ReclaimTest;
use ReclaimTest::Garage;
use ReclaimTest::S3       qw(garbage_sql purge);
use ReclaimTest::S3Faults qw(s3_error);
use Test::More;

need_program('garage');
my $aws = -x '/usr/bin/aws' ? '/usr/bin/aws' : need_program('aws');
my ($key_id, $secret) = (ReclaimTest::Garage::KEY_ID, ReclaimTest::Garage::SECRET);
my $s3 = ReclaimTest::Garage->start;
my $faults = ReclaimTest::S3Faults->start($s3);
my ($direct, $relayed) = ($s3->endpoint, $faults->endpoint);
my $folder = make_folder('aws');
my $keys = "aws_access_key_id = $key_id\naws_secret_access_key = $secret\n";

delete @ENV{qw(AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY)};
@ENV{qw(AWS_CONFIG_FILE AWS_SHARED_CREDENTIALS_FILE AWS_EC2_METADATA_DISABLED)} =
  ("$folder/config", "$folder/credentials", 'true');
my $node = start_node('main', preload => 1, settings => { 'pg_reclaim.enabled' => 'off', log_statement => 'none' });
my $stores = 0;

sub save { my ($name, $text) = @_; unlink "$folder/$name"; append_to_file("$folder/$name", $text); return }

# Where would a new store go?  This bucket's name cannot be part of a host's,
# so the error tells the host, and nothing is sent.
sub host_is
{
	my ($host, $name, %options) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return sql_fails($node,
		$s3->store_sql('bad', 's3://No_host/', endpoint => undef, region => undef, addressing => 'virtual', %options),
		'22023', qr/"No_host\.\Q$host\E" cannot be a host name/, $name);
}

sub refused
{
	my ($sqlstate, $pattern, $name, %options) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return sql_fails($node, $s3->store_sql('bad', 'bad/', %options), $sqlstate, $pattern, $name);
}

sub accepted
{
	my ($name, %options) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$stores++;
	$node->psql('postgres', $s3->store_sql("good$stores", "good$stores/", %options), stderr => \my $error);
	return ok($s3->get("good$stores/.pg_reclaim"), $name) || diag $error;
}

my $services = "[services own]\nsts =\n  endpoint_url = http://127.0.0.9\ns3 =\n  endpoint_url = http://127.0.0.3\n";
save('config', <<"INI");
[default]
region = eu-west-3
[profile both]
endpoint_url = http://127.0.0.2
services = own
[profile general]
endpoint_url = http://127.0.0.2
[profile ignoring]
endpoint_url = http://127.0.0.2
ignore_configured_endpoint_urls = TRUE
[profile dangling]
services = other
[profile schemeless]
endpoint_url = 127.0.0.2
$services
INI
host_is('s3.eu-west-3.amazonaws.com', "the profile's region");
host_is('s3.us-west-1.amazonaws.com', 'the option comes first', region => 'us-west-1');
host_is('127.0.0.2', "the profile's endpoint", profile => 'general');
host_is('127.0.0.3', 'that for S3 comes first', profile => 'both');
host_is('s3.us-east-1.amazonaws.com', 'unless endpoints are ignored', profile => 'ignoring');
sql_fails($node, $s3->store_sql('bad', 's3://No_host/', endpoint => undef, addressing => 'virtual', profile => $_->[0]),
	$_->[1], $_->[2], "a $_->[0] profile")
  for [ dangling => 'F0000', qr/\[services name\]/ ], [ schemeless => '22023', qr{invalid S3 endpoint in ".*/config"} ];
sql_fails($node, $s3->store_sql('bad', 's3://logs--usw2-az1--x-s3/'), '0A000', qr/directory bucket/,
	'a directory bucket is refused by its name');

save('config', "\xEF\xBB\xBF[profile  p] # mine\nregion=garage\nendpoint_url = $direct\n$keys" =~ s/\n/\r\n/gr);
save('credentials', '');
accepted('all from the config file', profile => 'p', region => undef, endpoint => undef);
is(sql($node, q{SELECT options->>'region', options->>'endpoint' FROM reclaim.stores}), "garage|$direct",
	'and written down');
save('config', "[profile p]\ncredential_process = false\nrubbish\n");
save('credentials', "[p]\n$keys");
accepted('keys in the credentials file come first, whatever the other says', profile => 'p');
unlink "$folder/credentials";

# The real CLI, which finds keys in a profile of its own
save('config', <<"INI");
[profile p]
credential_process = "$aws" configure export-credentials --profile static --format process --endpoint-url $direct
[profile static]
$keys
INI
accepted('aws configure export-credentials', profile => 'p');

# A program of ours, which counts its runs.  Each use is a new command.
my $uses = 0;

sub use_program
{
	my $script = shift;

	save('runs', '');
	save('a program', "echo $secret >&2\nprintf x >>$folder/runs\n$script\n");
	save('config', "[default]\ncredential_process = sh \"$folder/a program\" --password=$secret " . ++$uses . "\n");
	return;
}

sub runs { return length slurp_file("$folder/runs") }

sub printing
{
	my ($seconds, $more) = @_;
	my $expiry = strftime('%Y-%m-%dT%H:%M:%S.123-02:30', gmtime(time + $seconds - 9000));

	return qq[echo '{"Version": 1, "AccessKeyId": "$key_id", "Other": {"AccessKeyId": "no"},]
	  . qq[ "SecretAccessKey": "$secret", "Expiration": "$expiry"] . ($more // '') . q[}'];
}

use_program(printing(3600, ', "SessionToken": "a\/token"'));
accepted('keys from a program', endpoint => $relayed, keys_per_request => 1);
my $store = "good$stores";
sql($node, garbage_sql($store, 1 .. 20) . 'CALL reclaim_purge()');
is(scalar $faults->requests('DELETE'), 20, 'another session sends many requests');
is(($faults->requests)[-1]{headers}{'x-amz-security-token'}, 'a/token', 'with the token');
is(runs(), 1, 'and the program has run once');

$faults->answer(sub { s3_error(400, 'ExpiredToken', 'a/token is too old') });
sql_fails($node, "SELECT reclaim_verify('$store')", '42501', qr/ExpiredToken: \[hidden\] is too old/, 'keys that are refused');
$faults->answer;
sql($node, "SELECT reclaim_verify('$store')");
is(runs(), 2, 'are asked for again');

use_program(printing(3600) =~ s/"Expiration": ".*"/"Expiration": "'\$(date -u -d '4 seconds' +%FT%TZ)'"/r);
wait_until(sub { sql($node, "SELECT reclaim_verify('$store')"); runs() == 2 }, 'the second run');
pass('and so are keys that are about to expire');

my $session = session($node);
$s3->put("$store/kept");
$session->query(garbage_sql($store, 'kept'));
for my $case (
	[ 'exit 3', qr/failed: .*exit code 3/ ],
	[ printing(3600) . '; exit 1', qr/failed: .*exit code 1/ ],
	[ 'exec /no/such/program', qr/failed: command not found/ ],
	[ "echo $secret", qr/did not print JSON/ ],
	[ 'true', qr/did not print JSON/ ],
	[ printing(3600) =~ s/: 1,/: 2,/r, qr/did not print "Version": 1/ ],
	[ printing(3600) =~ s/SecretAccessKey/Secret/r, qr/did not print .*"SecretAccessKey"/ ],
	[ printing(3600) =~ s/-02:30//r, qr/printed an "Expiration" that is not/ ],
	[ printing(-60), qr/gave keys that have expired/ ],
	[ 'yes', qr/printed 16384 bytes or more/ ])
{
	use_program($case->[0]);
	like(join('', purge($session, $store)), qr/^0\|0\|1.*credential_process of profile "default" in \S+ $case->[1]/s,
		"an error: $case->[1]");
}

sub use_hanging_program
{
	save('pid', '');
	return use_program("sleep 600 & echo \$! >$folder/pid; wait");
}

sub child_has_ended
{
	my $pid = slurp_file("$folder/pid") =~ s/\n//r;
	return wait_until(sub { $pid && (eval { slurp_file("/proc/$pid/stat") } // ') Z') =~ /\) Z/ }, 'its child to end');
}

use_hanging_program();
$session->query(q{SET pg_reclaim.io_timeout = '1s'});
like((purge($session, $store))[1], qr/did not finish within 1000 ms/, 'a program that hangs');
ok(child_has_ended(), 'is ended, with what it started');
ok($s3->get("$store/kept"), 'none of that deleted anything');

$session->query(q{SET pg_reclaim.io_timeout = '1h'});
like($session->messages("SELECT journal_report('$store', '1', 1, '{}')"), qr/WARNING.*may not exist again.*did not finish/s,
	'a writer does not wait for it');
use_hanging_program();
my $doomed = session($node);
$doomed->start("SET pg_reclaim.io_timeout = '1h'; SELECT reclaim_verify('$store')");
wait_until(sub { -s "$folder/pid" }, 'the program');
sql($node, 'SELECT pg_terminate_backend(' . $doomed->pid . ')');
ok(child_has_ended(), 'nor does it outlive its session');

use_program("sleep 600 & echo \$! >$folder/pid; " . printing(3600));
is(purge($session, $store), '1|10|0', 'a program may leave an agent running');
kill 'KILL', slurp_file("$folder/pid") =~ s/\n//r;
$session->quit;

# The variables count for a new store, and never move an old one.
save('config', "[default]\nservices = own\n$keys$services");
sql($node, q{UPDATE reclaim.store SET options = options - 'profile'});
$ENV{AWS_ENDPOINT_URL} = $relayed;
$node->restart;
$faults->answer;
sql($node, q{SELECT reclaim_store_adopt('good1'); SELECT reclaim_verify('good1')});
is(scalar $faults->requests, 0, 'an old store keeps its endpoint');
accepted('AWS_ENDPOINT_URL comes before the file', endpoint => undef);
ok(scalar $faults->requests, 'and is used');

sql($node, q{UPDATE reclaim.store SET options = '{"addressing": "virtual"}', location = 's3://No_host/' WHERE name = 'good1'});
sql_fails($node, q{SELECT reclaim_store_adopt('good1')}, '22023', qr/"No_host.s3.us-east-1.amazonaws.com"/,
	'a store with no endpoint stays with AWS, also when it is adopted');
@ENV{qw(AWS_ENDPOINT_URL_S3)} = ('http://127.0.0.4');
$node->restart;
host_is('127.0.0.4', 'AWS_ENDPOINT_URL_S3 comes first of all');

ok(index(slurp_file($node->logfile), $_) < 0, 'no secret is in the log') for $key_id, $secret, 'a/token';

done_testing();
