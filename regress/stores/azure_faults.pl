# An azure store whose blobs have snapshots, leases or versions, and whose
# service throttles, stalls, or answers nonsense.  Azurite has neither soft
# delete nor versions, so those replies are written here.
use strict;
use warnings;

use ReclaimTest;
use ReclaimTest::Azurite;
use ReclaimTest::S3       qw(garbage_sql live_sql purge);
use ReclaimTest::S3Faults qw(STALL http_reply s3_error);
use Test::More;

need_program($_) for qw(azurite-blob curl);
my $azure = ReclaimTest::Azurite->start;
my $faults = ReclaimTest::S3Faults->start($azure);

delete $ENV{AZURE_STORAGE_KEY};
$ENV{AZURE_STORAGE_SAS_TOKEN} = $azure->sas;
my $node = start_node('main', settings => { 'pg_reclaim.enabled' => 'off' });
my $session = session($node);

sub store_with_garbage
{
	my ($store, $keys, %options) = @_;

	$faults->answer;
	$session->query($azure->store_sql($store, "$store/", endpoint => $faults->endpoint, %options));
	$session->query(garbage_sql($store, @$keys));
	return;
}

sub part
{
	my ($id, $status, @headers) = @_;

	return join "\r\n", '--b', 'Content-Type: application/http', defined $id ? "Content-ID: $id" : (), '',
	  "HTTP/1.1 $status Status", @headers, '', '';
}

sub deleted { my $id = shift; return part($id, 202, 'x-ms-delete-type-permanent: true') }
sub batch { my @parts = @_; return http_reply(202, join('', @parts, '--b--'), 'Content-Type: multipart/mixed; boundary=b') }

# The function gets the id and the URL of each part, and returns its reply.
sub reply_to_parts
{
	my ($request, $function) = @_;
	my %urls = $request->{body} =~ /Content-ID: (\d+)\s+DELETE (\S+)/g;

	return batch(map { $function->($_, $urls{$_}) } keys %urls);
}

sub answer_batches
{
	my $function = shift;

	return $faults->answer(sub { $_[0]{method} eq 'POST' ? $function->($_[0]) : undef });
}

sub blob
{
	my ($name, $more, $properties) = @_;

	return "<Blob><Name>$name</Name>" . ($more // '')
	  . '<Properties><Content-Length>10</Content-Length>' . ($properties // '') . '</Properties></Blob>';
}

sub page
{
	my ($next, @blobs) = @_;

	return http_reply(200, join '', "\xEF\xBB\xBF<EnumerationResults><Blobs>", @blobs,
		"</Blobs><NextMarker>$next</NextMarker></EnumerationResults>");
}

for my $per_request (256, 1)
{
	my $store = "real$per_request";

	$azure->put("$store/a");
	$azure->request('PUT', "$store/a", { comp => 'snapshot' }, '');
	store_with_garbage($store, [ 'a', 'never' ], keys_per_request => $per_request);
	is(purge($session, $store), '2|10|0', "$per_request a request: a missing blob frees nothing");
	is(scalar $azure->list("$store/"), 0, 'and snapshots go with their blob');
}
like($session->messages(garbage_sql('real1', $_)), qr/22023.*end with a dot/s, "key $_ would name another") for 'a.', 'a./b';

# A collection, whose objects can be saved after a refusal
$azure->put('docs/leased', 'docs/free');
$azure->request('PUT', 'docs/leased', { comp => 'lease' }, '', 'x-ms-lease-action' => 'acquire', 'x-ms-lease-duration' => -1);
$session->query($azure->store_sql('docs', 'docs/', endpoint => $faults->endpoint, delete_versions => 'true') . <<'SQL');
;
SELECT gc_create('c', 'docs');
CREATE TABLE doc (file text);
SELECT gc_track('c', 'doc', 'file');
INSERT INTO doc VALUES ('leased'), ('free');
DELETE FROM doc;
SQL
$session->messages('CALL reclaim_run()');
like($session->query(q{SELECT key, state, last_error FROM reclaim.objects WHERE store = 'docs'}),
	qr/^leased\|condemned\|.*HTTP 412, LeaseIdMissing: [^?]*$/, 'a leased blob stays, with the reason');
is($session->messages(q{INSERT INTO doc VALUES ('leased')}), '', 'and a row can name it again');

$faults->answer(sub { STALL });
$session->query(q{SET pg_reclaim.io_timeout = '1h'});
like($session->messages(q{INSERT INTO doc VALUES ('free')}), qr/^[^\n]*WARNING.*did not answer in time/s,
	'a writer does not wait for a service that hangs');
$faults->answer(sub { http_reply(404, '', 'x-ms-error-code: ContainerNotFound') });
like($session->messages(q{INSERT INTO doc VALUES ('free')}), qr/^[^\n]*WARNING.*ContainerNotFound/s,
	'nor take a missing container for a missing blob');

# A delete with no clear answer, and then new bytes under the key
$azure->put('docs/unsure');
answer_batches(sub { http_reply(202, 'nonsense') });
$session->messages(q{INSERT INTO doc VALUES ('unsure'); DELETE FROM doc WHERE file = 'unsure'; CALL reclaim_run()});
answer_batches(sub { batch(part(0, 403)) });
$session->messages('CALL reclaim_run()');
is($session->query(q{SELECT state FROM reclaim.objects WHERE key = 'unsure'}), 'deleting',
	'a refusal does not undo a delete that may have been carried out');
$faults->answer;
$session->query(<<'SQL');
SELECT reclaim_alter('docs', 'grace', '1 hour');
UPDATE reclaim.object SET condemned_at = condemned_at - interval '2 hours' WHERE key = 'unsure';
CALL reclaim_run();
SQL
is($session->query(q{SELECT state FROM reclaim.objects WHERE key = 'unsure'}), 'condemned', 'a retry leaves newer bytes');

store_with_garbage('soft', [ 1 .. 600 ]);
answer_batches(sub { reply_to_parts(shift, sub { part(shift, 202, 'x-ms-delete-type-permanent: false') }) });
is(purge($session, 'soft'), '600|0|0', 'soft delete frees nothing');
is($session->query(q{SELECT DISTINCT outcome FROM reclaim.history WHERE store = 'soft'}), 'hidden', 'and is reported');
is(scalar $faults->requests('POST'), 3, 'a batch has 256 parts');

store_with_garbage('busy', [qw(a b c)]);
my %seen;
answer_batches(sub {
		reply_to_parts(shift, sub {
				my ($id, $url) = @_;
				return part($id, 404, 'x-ms-error-code: BlobNotFound') if $seen{$id}++ && $url !~ m{busy/b};
				return $url =~ m{busy/b} && $seen{$id} < 3 ? part($id, 503, 'x-ms-error-code: ServerBusy') : deleted($id);
		});
});
is(purge($session, 'busy'), '3|30|0', 'only the parts that were throttled are sent again');

# Replies that must never count as success
store_with_garbage('odd', [qw(a b)]);
my $good = deleted(0) . deleted(1);
my ($signature) = $azure->sas =~ /sig=([^&]*)/;
for my $case (
	[ http_reply(202, ''), qr/tells of no key/ ],
	[ batch(), qr/tells of no key/ ],
	[ http_reply(202, $good, 'Content-Type: multipart/mixed; boundary=b'), qr/not whole/ ],
	[ batch($good =~ s/HTTP/FTP/r), qr/not whole/ ],
	[ batch($good, deleted(2)), qr/not in the request/ ],
	[ batch($good, part(0, 409)), qr/twice/ ],
	[ batch(deleted(undef)), qr/has no id/ ],
	[ batch(part(undef, 503)), qr/HTTP 503.*tried 5 times/s ],
	[ batch($good) =~ s/202/200/r, qr/HTTP 200/ ],
	[ s3_error(501, 'Odd', "$signature or " . $signature =~ s/%(..)/chr hex $1/ger), qr/Odd: \[hidden\] or \[hidden\]/ ])
{
	answer_batches(sub { $case->[0] });
	like(join(' ', purge($session, 'odd')), qr/^0\|0\|1 .*could not delete from.*$case->[1]/s, "an error: $case->[1]");
}
for my $reply (batch(part(undef, 400)), batch(part(0, 404), part(1, 404, 'x-ms-error-code: ContainerNotFound')),
	batch(part(0, 200)))
{
	answer_batches(sub { $reply });
	is(purge($session, 'odd'), '0|0|2', 'no key is done by a part with ' . join ' ', $reply =~ /\nHTTP\S+ (\d+)/g);
}

# Replies that are damaged at random
store_with_garbage('damaged', ['kept']);
my $round = 0;
answer_batches(sub {
		my $body = part(0, 409, 'x-ms-error-code: LeaseIdMissing') . "<Error><Code>Odd</Code></Error>\r\n--b--";

		srand ++$round;
		substr $body, rand length $body, rand 20, ('', "\0", "\r\n\r\n", '--b', '--', '9' x 30)[ rand 6 ] for 0 .. rand 2;
		return http_reply(202, $body, 'Content-Type: multipart/mixed; boundary="b"');
});
is(scalar(grep { purge($session, 'damaged') ne '0|0|1' } 1 .. 200), 0, 'a damaged refusal is never a success');

# Listings
sub verify_with
{
	my %pages = @_;

	$faults->answer(sub { ($_[0]{query}{comp} // '') eq 'list' ? $pages{ $_[0]{query}{marker} // '' } : undef });
	$session->start(q{SELECT key, problem FROM reclaim_verify('pages')});
	return join '', $session->reply;
}

$faults->answer;
$session->query($azure->store_sql('pages', 'p/', endpoint => $faults->endpoint) . ';' . live_sql('pages', 'a%41', "\xEF\xBF\xBF"));
is( verify_with(
		'' => page('2!&amp;+', blob('p/a%41'), blob('p/folder', undef, '<ResourceType>directory</ResourceType>')),
		'2!&+' => page(3),
		3 => page('', blob('p/%EF%BF%BF') =~ s/<Name>/<Name Encoded="true">/r)),
	'', 'an empty page is not the end, a folder is no object, and only a name that says so is decoded');
for my $case (
	[ page('') =~ s/NextMarker/LastMarker/gr, qr/neither ends/ ],
	[ page('') =~ s/Blobs/Blebs/gr, qr/no list of objects/ ],
	[ page('', '<BlobPrefix><Name>p/x/</Name></BlobPrefix>'), qr/leaves objects out/ ],
	[ page('', blob('p/x') =~ s/10/ten/r), qr/no valid key or size/ ],
	[ page('', blob('q/x')), qr/outside the prefix/ ])
{
	like(verify_with('' => page(2), 2 => $case->[0]), qr/58030: could not list.*$case->[1]/, "a bad page: $case->[1]");
}

# Azure refuses to delete the current version by its id, and lists it last.
store_with_garbage('versions', ['a'], delete_versions => 'true');
my %stored = (old => 1, new => 1, blob => 1);
$faults->answer(sub {
		my $request = shift;

		return page(2, blob('versions/a', '<VersionId>old</VersionId>')) if $request->{query}{include} && !$request->{query}{marker};
		return page(3, map { blob($_, '<VersionId>new</VersionId><IsCurrentVersion>true</IsCurrentVersion>') } 'versions/a', 'versions/ab')
		  if $request->{query}{include};
		return if $request->{method} ne 'POST';
		return reply_to_parts($request, sub {
				my ($id, $url) = @_;
				my $what = $url =~ /versionid=(\w+)/ ? $1 : 'blob';

				return part($id, 400) if $url !~ m{/a\?} || ($what ne 'blob') == ($request->{body} =~ /x-ms-delete-snapshots/ || 0);
				return part($id, 403, 'x-ms-error-code: OperationNotAllowedOnRootBlob') if $what eq 'new' && $stored{blob};
				delete $stored{$what};
				return $what eq 'blob' ? part($id, 202, 'x-ms-delete-type-permanent: false') : deleted($id);
		});
});
is(purge($session, 'versions'), '1|20|0', 'the old version goes, then the blob, then the version that this leaves');
is(scalar $faults->requests('POST'), 3, 'one after the other');

$session->quit;
done_testing();
