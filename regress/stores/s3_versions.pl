# A bucket with versions and Object Lock, from a server whose OpenSSL has no MD5.
use strict;
use warnings;

use ReclaimTest;
use ReclaimTest::Garage;
use ReclaimTest::MinIO;
use ReclaimTest::S3       qw(garbage_sql purge);
use ReclaimTest::S3Faults qw(s3_error);
use Test::More;

need_program($_) for qw(minio garage);
my $s3 = ReclaimTest::MinIO->start(versioned => 1);
my $garage = ReclaimTest::Garage->start;
my $faults = ReclaimTest::S3Faults->start($s3);
my $node = do {
	local $ENV{LD_PRELOAD} = compile_c('regress/lib/no_md5.c', qw(-shared -fPIC));
	local $ENV{ASAN_OPTIONS} = ($ENV{ASAN_OPTIONS} // '') . ':verify_asan_link_order=0';
	start_node('main', settings => { 'pg_reclaim.enabled' => 'off' });
};
my $session = session($node);

like($session->messages(q{SELECT md5('')}), qr/could not compute MD5/, 'the server has no MD5');

sub history
{
	my $store = shift;
	return $session->query("SELECT key, outcome, bytes FROM reclaim.history WHERE store = '$store' ORDER BY 1");
}

# Writes a version, and returns its id.
sub put_version
{
	my ($key, @headers) = @_;
	return $s3->request('PUT', $key, undef, 'x' x 10, @headers)->{headers}{'x-amz-version-id'};
}

$s3->put('plain/a', 'plain/a');
like($session->messages($s3->store_sql('plain', 'plain/')), qr/WARNING.*keeps old versions.*'delete_versions'/s,
	'a new store warns that it will free nothing');
$session->query(garbage_sql('plain', 'a'));
is(purge($session, 'plain'), '1|0|0', 'by default a delete frees nothing');
is($s3->versions('plain/a'), 3, 'and adds a delete marker');

for my $per_request (1000, 1)
{
	my $store = "all$per_request";

	$s3->put(map { "$store/$_" } 'a', 'a', 'a b', 'a b', 'a.png', 'a.png', 'b', 'c+d');
	$s3->request('DELETE', "$store/$_") for 'a', 'b';
	$s3->put("$store/a");
	is($session->messages($s3->store_sql($store, "$store/", delete_versions => 'true', keys_per_request => $per_request)),
		'', 'not with delete_versions');
	$session->query(garbage_sql($store, 'a', 'b', 'c+d', 'never'));
	is(purge($session, $store), '4|50|0', "$per_request a request: the bytes of all versions count");
	is(history($store), "a|deleted|30\nb|deleted|10\nc+d|deleted|10\nnever|missing|0", 'key by key');
	is(join(' ', map { $s3->versions("$store/$_") } 'a', 'b', 'c+d', 'never', 'a b', 'a.png'),
		'0 0 0 0 2 2', 'no version or delete marker is left, and longer keys keep theirs');
}

$s3->put(('all1000/often') x 130);
$session->query(garbage_sql('all1000', 'often'));
is(purge($session, 'all1000'), '1|1300|0', 'versions that take several pages');
is($s3->versions('all1000/often'), 0, 'all go');

$s3->put(('erased/a') x 2, 'erased/b');
$session->query($s3->store_sql('erased', 'erased/', grace => '7 days') . q{; SELECT gc_create('erased', 'erased')});
$session->query(q{CALL gc_erase('erased', '{a}')});
is(join(' ', map { $s3->versions("erased/$_") } qw(a b)), '0 1', 'gc_erase takes all versions without the option');

# A collection, whose objects can be saved after a refusal
my @hold = ('x-amz-object-lock-legal-hold' => 'ON');
my $held = put_version('docs/old', @hold);
$s3->put('docs/old', 'docs/current', 'docs/hidden');
put_version('docs/current', @hold);
$s3->request('DELETE', 'docs/hidden');
$session->query($s3->store_sql('docs', 'docs/', delete_versions => 'true', endpoint => $faults->endpoint) . <<'SQL');
;
SELECT gc_create('c', 'docs');
CREATE TABLE doc (file text);
SELECT gc_track('c', 'doc', 'file');
INSERT INTO doc VALUES ('old'), ('current'), ('hidden'), ('pending');
DELETE FROM doc;
SQL
$session->messages('CALL reclaim_run()');
is(history('docs'), "hidden|deleted|10\npending|missing|0", 'a key that was deleted before loses its versions');
like($session->query(q{SELECT key, state, last_error FROM reclaim.objects WHERE store = 'docs' ORDER BY 1}),
	qr/^current\|condemned\|version \S+ stays: .*WORM.*\nold\|condemned\|version $held stays: .*WORM/,
	'a version under Object Lock stays, with the reason');
is($s3->versions('docs/old'), 2, 'and so does the current one, or the locked one would take its place');
is($session->messages(q{INSERT INTO doc VALUES ('current'), ('pending')}), '', 'a row can still name the key');

$s3->request('PUT', 'docs/old', { 'legal-hold' => '', versionId => $held }, '<LegalHold><Status>OFF</Status></LegalHold>');
$faults->answer(sub { exists $_[0]{query}{versions} ? s3_error(403, 'AccessDenied') : undef });
$session->messages('CALL reclaim_run()');
like($session->query(q{SELECT state, last_error FROM reclaim.objects WHERE key = 'old'}),
	qr/^condemned\|could not list its versions: .*AccessDenied/, 'without the right to list versions, nothing goes');
$faults->answer;
$session->query('CALL reclaim_run()');
is(join(' ', map { $s3->versions("docs/$_") } qw(old current)), '0 1', 'once the lock is lifted, the unsaved key goes');

$garage->put('flat/a');
$session->query($garage->store_sql('flat', 'flat/', delete_versions => 'true') . ';' . garbage_sql('flat', 'a'));
is(purge($session, 'flat'), '1|10|0', 'on a service that has no versions, the object goes');
is(scalar $garage->list('flat/'), 0, 'for good');

$session->quit;
done_testing();
