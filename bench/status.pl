# The status, the shipped metrics and explaining one key, in a large store and a small one.
use strict;
use warnings;

use ReclaimBench;
use YAML::XS qw(LoadFile);

start_server(settings => { synchronous_commit => 'off' });
my %objects = (small => 10_000, large => scaled(10_000_000));
my $metrics = join ';', map { $_->{query} } values %{ LoadFile('monitoring/queries.yaml') };

# Half are a journal's live segments, and half a collection's keys in their grace.
# The segments are written directly, as reporting each would take ten minutes.
for my $size (sort keys %objects)
{
	my $half = $objects{$size} / 2;

	sql(<<"SQL");
CREATE DATABASE $size;
\\connect $size
SET client_min_messages = error;
CREATE EXTENSION pg_reclaim;
SELECT reclaim_store_create(name, 'external') FROM unnest('{logs,files}'::text[]) name;
SELECT journal_create('j', 'logs'), gc_create('c', 'files'), reclaim_alter('c', 'search', 'false');
CREATE TABLE doc (file text);
SELECT gc_track('c', 'doc', 'file');
INSERT INTO reclaim.object (bytes, created_at, store_id, dataset_id, state, key)
SELECT 10, now(), store_id, id, 'live', n FROM reclaim.dataset, generate_series(1, $half) n WHERE name = 'j';
INSERT INTO reclaim.journal_segment SELECT id, id, 1, 1, 0, 10, dataset_id, true FROM reclaim.object;
UPDATE reclaim.store_state SET live_objects = NULL;
SELECT format('INSERT INTO doc SELECT generate_series(%s, %s); TRUNCATE doc; SELECT count(*) FROM gc_reclaim(''c'')',
              first, least(first + 99999, $half))
FROM generate_series(1, $half, 100000) first \\gexec
CALL reclaim_run();
VACUUM ANALYZE
SQL
}

sub compare
{
	my ($what, $sql, $times) = @_;
	my %contenders;

	for my $size (keys %objects)
	{
		$contenders{$size} = { setup => sub { sql("\\connect $size\n$sql") }, run => sub { sql("$sql;" x $times) } };
	}
	my %seconds = measure(%contenders);
	return report_ratio("$what: $objects{large} objects / $objects{small}", (map { $_ / $times } @seconds{qw(large small)}), at_most => 2);
}

compare('reclaim.status', 'TABLE reclaim.status', 20);
compare('the metrics', $metrics, 2);
compare('explain one key', q{SELECT reclaim_explain(store, '77') FROM reclaim.stores}, 100);
