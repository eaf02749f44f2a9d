# What the tests of the s3 store share: journals that stand for any rule.
package ReclaimTest::S3;

use strict;
use warnings;

use Exporter qw(import);
use ReclaimTest;

our @EXPORT_OK = qw(garbage_sql live_sql purge);

sub segments_sql
{
	my ($store, $cancelled, @keys) = @_;
	my $keys = join ',', map { q{'} . unpack('H*', $_) . q{'} } @keys;

	return <<"SQL";
SELECT journal_create('$store', '$store')
WHERE NOT EXISTS (SELECT FROM reclaim.datasets WHERE dataset = '$store');
SELECT count(journal_report('$store', key, 1, jsonb_build_object(key, $cancelled), 10))
FROM unnest(ARRAY[$keys]) hex, convert_from(decode(hex, 'hex'), 'UTF8') key;
SELECT count(*) FROM journal_reclaim('$store');
SQL
}

# SQL that makes these keys objects of ten bytes, condemned or live, in a
# journal that has the store's name
sub garbage_sql { my ($store, @keys) = @_; return segments_sql($store, 1, @keys) }
sub live_sql    { my ($store, @keys) = @_; return segments_sql($store, 0, @keys) }

# Purges in a session, and returns "objects|bytes|failures" and the messages.
sub purge
{
	my ($session, $store) = @_;

	$session->start("CALL reclaim_purge('$store', NULL, NULL, NULL)");
	my @reply = $session->reply;
	return wantarray ? @reply : $reply[0];
}

1;
