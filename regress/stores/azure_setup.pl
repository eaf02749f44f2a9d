# Setting up an azure store: bad input, each kind of credentials, and secrets.
use strict;
use warnings;

use MIME::Base64            qw(encode_base64url);
use PostgreSQL::Test::Utils qw(append_to_file run_command slurp_file);
use ReclaimTest;
use ReclaimTest::Azurite;
use ReclaimTest::S3 qw(garbage_sql purge);
use Test::More;

need_program($_) for qw(azurite-blob curl openssl);
my $folder = make_folder('azure');
my $file = "$folder/credentials";

run_command([
		qw(openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=test),
		qw(-addext subjectAltName=IP:127.0.0.1), -keyout => "$folder/key.pem", -out => "$folder/cert.pem"
]);
my $azure = ReclaimTest::Azurite->start(tls => $folder);
my ($key, $sas, $endpoint) = (ReclaimTest::Azurite::KEY, $azure->sas, $azure->endpoint);
my $connection = "DefaultEndpointsProtocol=https;AccountName=tests;AccountKey=$key;BlobEndpoint=$endpoint;";

delete $ENV{AZURE_STORAGE_KEY};
$ENV{CURL_CA_BUNDLE} = "$folder/cert.pem";
my $node = start_node('main', settings => { 'pg_reclaim.enabled' => 'off', log_statement => 'none' });
my $stores = 0;

sub save { my $text = shift; unlink $file; append_to_file($file, $text); return }

sub bearer
{
	my $expiry = time + shift;
	my $claims = qq({"aud":"https://storage.azure.com","iss":"https://sts.windows.net/t/","iat":1,"nbf":1,"exp":$expiry});

	return join '.', map { encode_base64url($_) } '{"alg":"RS256","typ":"JWT"}', $claims, 'a signature';
}

sub refused
{
	my ($sqlstate, $pattern, $name, $location, %options) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return sql_fails($node, $azure->store_sql('bad', $location // 'bad/', %options), $sqlstate, $pattern, $name);
}

# Creating a store lists, reads and writes.  Its purge signs a batch and its parts.
sub works
{
	my ($name, %options) = @_;
	my $store = 'good' . ++$stores;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$azure->put_many("$store/", 2);
	my (undef, $output, $error) = $node->psql('postgres',
		$azure->store_sql($store, "$store/", %options) . ';' . garbage_sql($store, 1, 2)
		  . "CALL reclaim_purge('$store', NULL, NULL, NULL)");
	return like($output, qr/^2\|20\|0\z/m, $name) || diag $error;
}

refused('F0000', qr/no credentials for Azure.*AZURE_STORAGE_KEY/s, 'no credentials');
$ENV{AZURE_STORAGE_SAS_TOKEN} = "?$sas";
$node->restart;
works('AZURE_STORAGE_SAS_TOKEN, which needs no account', account => undef);
@ENV{qw(AZURE_STORAGE_KEY AZURE_STORAGE_ACCOUNT AZURE_STORAGE_SAS_TOKEN)} = ($key, 'tests', 'wrong');
$node->restart;
works('AZURE_STORAGE_KEY and AZURE_STORAGE_ACCOUNT', account => undef);
@ENV{qw(AZURE_STORAGE_CONNECTION_STRING AZURE_STORAGE_KEY)} = ($connection, 'wrong');
delete $ENV{AZURE_STORAGE_ACCOUNT};
$node->restart;
works('AZURE_STORAGE_CONNECTION_STRING alone', account => undef, endpoint => undef);
is(sql($node, "SELECT options->>'account', options->>'endpoint' FROM reclaim.stores WHERE store = 'good$stores'"),
	"tests|$endpoint", 'whose account and endpoint are written down');
works("an emulator's endpoint without the account", endpoint => $endpoint =~ s{/tests$}{}r);

refused('F0000', qr/not for account "other"/, "another account's key is not used", undef, account => 'other');
refused('22023', qr/ContainerNotFound/, 'a wrong container', 'azure://nowhere/x/');
refused('22023', qr/invalid Azure container.*option "account"/s, 'a host for a container', 'azure://tests.localhost/x');
refused('22023', qr{invalid location.*azure://container/prefix/}s, "location $_", $_)
  for 's3://bucket/', 'azure://', 'azure://bucket/a./b', 'azure://bucket/a//b';
refused('22023', $_->[2], "$_->[0] = $_->[1]", undef, @$_[ 0, 1 ])
  for [ account => 'My-Account', qr/invalid Azure account/ ], [ endpoint => "$endpoint?sig=x", qr/invalid Azure endpoint/ ],
  [ keys_per_request => 257, qr/1 and 256/ ], [ key => 'x', qr/unknown option/ ];

# The file comes before the variables, and is read for each request.
$node->append_conf('postgresql.conf', "pg_reclaim.azure_credentials_file = '$file'");
$node->restart;
refused('F0000', qr/could not open file/, 'no file');
my %good = (
	'a key' => "$key\n",
	'a key, wrapped, from Windows' => "\xEF\xBB\xBF" . $key =~ s/(.{76})/$1\r\n/r,
	'a connection string on several lines' => "# mine\n" . $connection =~ s/;/;\n  /gr,
	'a connection string with a SAS token' => "BlobEndpoint=$endpoint;SharedAccessSignature=$sas",
	'a SAS URL' => "$endpoint/bucket?$sas\n",
	'a SAS token that is not encoded' => $sas =~ s/%(..)/chr hex $1/ger,
	'variables' => "export AZURE_STORAGE_ACCOUNT=tests  # ours\nexport AZURE_STORAGE_KEY='$key'\n",
	'a bearer token, as JSON' => '"' . bearer(3600) . qq{"\n},
	'a bearer token, as a header has it' => 'Bearer ' . bearer(3600));
for my $what (sort keys %good)
{
	save($good{$what});
	works("a file with $what");
}
save(bearer(3600));
refused('22023', qr/not sent without TLS/, 'a bearer token over plain HTTP', undef, endpoint => $endpoint =~ s/https/http/r);

for my $case (
	[ "\n", 'F0000', qr/It is empty/ ],
	[ "$key\n$key\n", 'F0000', qr/one whole piece of base64/ ],
	[ substr($key, 1), 'F0000', qr/one whole piece of base64/ ],
	[ "AZURE_STORAGE_KEY=$key\nAZURE_STORAGE_SAS_TOKEN=$sas", 'F0000', qr/more than one secret/ ],
	[ "${connection}AccountName=other", 'F0000', qr/"AccountName=" twice/ ],
	[ 'UseDevelopmentStorage=true', 'F0000', qr/needs "AccountKey"/ ],
	[ $sas =~ s/sig=/signature=/r, 'F0000', qr/with one "sig"/ ],
	[ "\xE2\x80\x9C$key\xE2\x80\x9D", 'F0000', qr/not printable/ ],
	[ "B$key" =~ s/.==/==/r, '42501', qr/HTTP 40\d, \w*Auth/ ],
	[ $azure->sas(rights => 'r'), '42501', qr/HTTP 403, Auth/ ],
	[ $azure->sas(expiry => '2020-02-03T04:05Z'), '42501', qr/expired on Mon, 03 Feb 2020 04:05:00 GMT/ ],
	[ bearer(-60), '42501', qr/token is expired/ ])
{
	save($case->[0]);
	refused($case->[1], $case->[2], "bad credentials: $case->[2]");
}
save($key);
refused('22023', qr/needs the account's name/, 'a key with no account', undef, account => undef);
is(sql($node, q{SELECT count(*) FROM reclaim.stores WHERE store = 'bad'}), 0, 'none of that made a store');

my $written = slurp_file($node->logfile) . join '', run_command([ 'pg_dump', $node->connstr('postgres') ]);
ok(index($written, $_) < 0, 'no secret is in a table or in the log')
  for substr($key, 2, 20), $sas =~ /sig=(.{20})/, substr bearer(0), 0, 30;

done_testing();
