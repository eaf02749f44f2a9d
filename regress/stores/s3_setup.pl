# Setting up an s3 store: bad input, credentials, TLS, rights and secrets.
use strict;
use warnings;

use IO::Socket::INET;
use POSIX                   qw(_exit mkfifo);
use PostgreSQL::Test::Utils qw(append_to_file run_command slurp_file);
use ReclaimTest;
use ReclaimTest::Garage;
use ReclaimTest::S3       qw(garbage_sql purge);
use ReclaimTest::S3Faults qw(http_reply s3_error);
use Test::More;

need_program($_) for qw(garage openssl);
my ($key_id, $secret, $token) =
  (ReclaimTest::Garage::KEY_ID, ReclaimTest::Garage::SECRET, 'FwoG/' . 'token+' x 300 . '==');
my $s3 = ReclaimTest::Garage->start;
my $faults = ReclaimTest::S3Faults->start($s3);
my $folder = make_folder('aws');
my $file = $ENV{AWS_SHARED_CREDENTIALS_FILE} = "$folder/credentials";
my $keys = "aws_access_key_id = $key_id\naws_secret_access_key = $secret\n";
my $node = start_node('main', settings => { 'pg_reclaim.enabled' => 'off', log_statement => 'none' });
my $port = $s3->port;
my $stores = 0;

sub save { my $text = shift; unlink $file; append_to_file($file, $text); return }

sub refused
{
	my ($sqlstate, $pattern, $name, $location, %options) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return sql_fails($node, $s3->store_sql('bad', $location // 'bad/', %options), $sqlstate, $pattern, $name);
}

sub accepted
{
	my ($name, %options) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$stores++;
	$node->psql('postgres', $s3->store_sql("good$stores", "good$stores/", %options), stderr => \my $error);
	return ok($s3->get("good$stores/.pg_reclaim"), $name) || diag $error;
}

$node->psql('postgres', $s3->store_sql('quiet', 'quiet/'), stderr => \my $warnings);
is($warnings, '', 'a bucket without versions draws no warning of them');

# Found at creation, with the service's own reason
refused('22023', qr/NoSuchBucket/, 'a wrong bucket', 's3://nowhere/x/');
refused('22023', qr/AuthorizationHeaderMalformed.*"region"/s, 'a wrong region', undef, region => 'mars-1');
save("[wrong]\naws_access_key_id = $key_id\naws_secret_access_key = ${secret}0\n"
	  . "[swapped]\naws_access_key_id = $secret\naws_secret_access_key = $key_id\n");
refused('42501', qr/AccessDenied.*signature/i, 'a wrong secret', undef, profile => 'wrong');
refused('42501', qr/No such key: \[hidden\]/, 'a secret given as the id is not echoed', undef, profile => 'swapped');

my $deaf = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Proto => 'tcp');
refused('58030', qr/connect/i, 'an endpoint where nothing listens', undef,
	endpoint => 'http://127.0.0.1:' . $deaf->sockport);
for my $status (200, 404)
{
	$faults->answer(sub { http_reply($status, '<html><body>It works!</body></html>') });
	refused('58030', qr/right S3 service/, "a web server that answers $status", undef, endpoint => $faults->endpoint);
}
$faults->answer(sub {
		s3_error(301, 'PermanentRedirect', undef, 'x-amz-bucket-region: eu-west-3',
			'Location: ' . $faults->endpoint . '/elsewhere');
});
refused('22023', qr/Set the option "region" to "eu-west-3"/, 'a bucket in another region', undef,
	endpoint => $faults->endpoint);
is(scalar $faults->requests, 1, 'the redirection is not followed');

$faults->answer(sub { $_[0]{path} eq '/bucket/.pg_reclaim' ? s3_error(403, 'AccessDenied') : undef });
accepted('keys that are good for the prefix alone', endpoint => $faults->endpoint);

refused('22023', qr/invalid location/, "location $_", $_)
  for 's3://', 's3:///x', 's3://../x', 's3://a:b@bucket/', 's3://bucket?x', 's3://bucket//', 's3://bucket/a//b',
  's3://bucket/a/../b', 's3://bucket/a\\b', 'gs://bucket/';
refused('22023', qr/invalid S3 endpoint/, "endpoint $_", undef, endpoint => $_)
  for '', "127.0.0.1:$port", "file://$folder", "http://me:pw\@127.0.0.1:$port", "http://127.0.0.1:$port/?x",
  "http://127.0.0.1:$port/a/../b", "http://127.0.0.1:$port#", 'http://127.0.0.1:99999', 'http://';
refused('22023', $_->[2], "$_->[0] = $_->[1]", undef, @$_[ 0, 1 ])
  for [ region => 'garage:iam', qr/invalid S3 region/ ], [ addressing => 'dns', qr/"path"/ ],
  [ addressing => 'virtual', qr/cannot be a host name/ ], [ keys_per_request => 1001, qr/1 and 1000/ ],
  [ requests_in_flight => 0, qr/1 and 32/ ], [ secret_access_key => 'x', qr/unknown option/ ];
is(sql($node, q{SELECT count(*) FROM reclaim.stores WHERE store = 'bad'}), 0, 'none of that made a store');
accepted('an endpoint as people write it', endpoint => "HTTP://127.0.0.1:$port/");

# The credentials file
my %good = (
	'from Windows' => "\xEF\xBB\xBF[p]\n$keys" =~ s/\n/\r\n/gr,
	'with comments' => "# mine\n[other]\nrubbish\n [ p ] ; this one\n\n" . $keys =~ s/\n/\t# note\n/gr,
	'like a config file' => "[profile p]\nregion = x\ns3 =\n  max_queue_size = 1\n" . $keys =~ s/\n\z//r,
	'like a shell script' => "[p]\n" . $keys =~ s/(\w+) = (\w+)/\U$1\E="$2"/gr,
	'pasted from a web page' => "[p]\n" . $keys =~ s/ = /:\xC2\xA0/gr);
for my $how (sort keys %good)
{
	save($good{$how});
	accepted("a file $how", profile => 'p');
}
for my $case (
	[ "[q]\n$keys", qr/no profile "p"/ ],
	[ '', qr/no profile "p"/ ],
	[ $keys, qr/Put the line "\[p\]"/ ],
	[ "[p]\nrole_arn = x\n[q]\n$keys", qr/names a role.*export-credentials --profile p/s ],
	[ "[p]\nregion = x\n[q]\n$keys", qr/has no aws_access_key_id/ ],
	[ "[p]\n$keys$secret\n", qr/Line 4 is not of the form/ ],
	[ "[p]\n${keys}[p]\naws_access_key_id = 1\n", qr/Line 5 contradicts/ ],
	[ "[p]\n${keys}aws_session_token = a\x0Bb\n", qr/not printable/ ],
	[ "[p]\n$keys" =~ s/(.)/$1\0/gsr, qr/UTF-16/ ],
	[ "[p]\n$keys" . "\n" x 2**20, qr/at most 1 MB/ ])
{
	save($case->[0]);
	refused('F0000', $case->[1], "a bad file: $case->[1]", undef, profile => 'p');
}
unlink $file;
refused('F0000', qr/could not find the credentials file/, 'no file', undef, profile => 'p');
mkfifo($file, 0600);
refused('F0000', qr/regular file/, 'a pipe', undef, profile => 'p');

# One connection sees the file change, and a service that quotes us gives nothing away.
my $session = session($node);
save("[p]\n${keys}aws_session_token = $token\n");
$faults->answer;
$s3->put('rotated/1');
$session->query($s3->store_sql('rotated', 'rotated/', profile => 'p', endpoint => $faults->endpoint));
$session->query(garbage_sql('rotated', '1'));
my $headers = ($faults->requests('PUT'))[0]{headers};
is($headers->{'x-amz-security-token'}, $token, 'a token is sent');
like($headers->{authorization}, qr/SignedHeaders=\S*x-amz-security-token/, 'and signed');

$faults->answer(sub {
		my $sent = $_[0]{headers}{'x-amz-security-token'};
		$sent eq $token ? s3_error(400, 'ExpiredToken', "$sent of $key_id, $secret, is too old") : undef;
});
like((purge($session, 'rotated'))[1], qr/ExpiredToken: \[hidden\] of \[hidden\], \[hidden\], is too old/,
	'an expired token is reported');
my $dump = join '', run_command([ 'pg_dump', $node->connstr('postgres') ]);
like($dump, qr/ExpiredToken/, 'and recorded');
save("[p]\n${keys}aws_session_token = fresh\n");
is(purge($session, 'rotated'), '1|10|0', 'a new one is used at once');

# An owner cannot choose where the server's credentials go.
$session->query('CREATE ROLE regress_owner;' . $s3->store_sql('owned', 'owned/', owner => 'regress_owner'));
$s3->put('owned/1');
$session->query('SET ROLE regress_owner');
like($session->messages($s3->store_sql('mine', 'mine/')), qr/42501/, 'an owner cannot create a store');
like($session->messages("SELECT reclaim_alter('owned', $_)"), qr/42501/, "nor set $_")
  for q{'endpoint', '} . $faults->endpoint . q{'}, q{'profile', 'p'}, q{'region', 'x'}, q{'addressing', 'path'};
$session->query(q{SELECT reclaim_alter('owned', 'grace', '0');} . garbage_sql('owned', '1'));
is(purge($session, 'owned'), '1|10|0', 'but can use the store');
$session->query('RESET ROLE');
like($session->messages(q{SELECT reclaim_alter('owned', 'region', 'mars-1')}),
	qr/WARNING.*does not work.*AuthorizationHeaderMalformed/, 'a change that breaks a store draws a warning');
is($session->messages(q{SELECT reclaim_alter('owned', 'region', 'garage')}), '', 'and one that mends it does not');
$session->quit;

# TLS: openssl relays to Garage, for one client at a time.
run_command([
		qw(openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=test),
		qw(-addext subjectAltName=IP:127.0.0.1), -keyout => "$folder/key.pem", -out => "$folder/cert.pem"
]);
my ($tls_port) = ReclaimTest::Service::free_ports(1);
my $relay = fork // die "cannot fork: $!";
if ($relay == 0)
{
	my $garage = IO::Socket::INET->new("127.0.0.1:$port");

	open STDIN, '<&', $garage and open STDOUT, '>&', $garage
	  and exec qw(openssl s_server -quiet), -accept => "127.0.0.1:$tls_port",
	  -key => "$folder/key.pem", -cert => "$folder/cert.pem";
	_exit(1);
}
END { local $? = $?; kill 'KILL', $relay and waitpid $relay, 0 if $relay }
wait_until(sub { IO::Socket::INET->new("127.0.0.1:$tls_port") }, 'openssl');
refused('58030', qr/SSL certificate/, 'a certificate from an unknown authority', undef,
	endpoint => "https://127.0.0.1:$tls_port");

delete @ENV{qw(AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SHARED_CREDENTIALS_FILE)};
@ENV{qw(HOME AWS_PROFILE AWS_REGION AWS_CA_BUNDLE)} = ($folder, 'usual', 'garage', "$folder/cert.pem");
$node->restart;
refused('F0000', qr{"\Q$folder\E/.aws/credentials"}, 'with no credentials, nothing else is tried');
mkdir "$folder/.aws";
append_to_file("$folder/.aws/credentials", "[usual]\n$keys");
refused('58030', qr/subject name/, 'a certificate for another host', undef, endpoint => "https://localhost:$tls_port");
accepted('TLS, with AWS_CA_BUNDLE and AWS_PROFILE', endpoint => "https://127.0.0.1:$tls_port", region => undef);
is(sql($node, "SELECT options->>'region' FROM reclaim.stores WHERE store = 'good$stores'"),
	'garage', 'AWS_REGION is written down');

my $log = slurp_file($node->logfile);
ok(index("$dump$log", $_) < 0, 'no secret is in a table or in the log') for $key_id, $secret, substr $token, 0, 20;

done_testing();
