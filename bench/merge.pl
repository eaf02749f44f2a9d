# Merging partitions online, against doing it by hand in one transaction.
use strict;
use warnings;

use List::Util qw(max);

use ReclaimBench;
use ReclaimProbe;

my $rows = 2 * scaled(1_000_000);
my $TRAFFIC = <<"SQL";
WITH read AS (SELECT FROM events WHERE id = 1),
     changed AS (UPDATE events SET n = n + 1 WHERE id = (SELECT ceil(random() * $rows)::bigint))
SELECT FROM read
SQL
my %longest;

start_server();
sql('SET client_min_messages = warning');

sub make_table
{
	my $parts = shift;
	my $width = int($rows / $parts) + 1;

	return sql(<<"SQL");
DROP EXTENSION pg_reclaim CASCADE;
CREATE EXTENSION pg_reclaim;
DROP TABLE IF EXISTS events, events_1, events_2;
CREATE TABLE events (id bigint NOT NULL, at timestamptz, n int, body text) PARTITION BY RANGE (id);
SELECT format('CREATE TABLE events_%s PARTITION OF events FOR VALUES FROM (%s) TO (%s)',
              n, (n - 1) * $width + 1, n * $width + 1)
FROM generate_series(1, $parts) n \\gexec
INSERT INTO events SELECT n, now(), 0, 'the body of an event' FROM generate_series(1, $rows) n;
ALTER TABLE events ADD PRIMARY KEY (id);
SELECT reclaim_store_create('events', 'partitions', 'events'), keyspace_create('events', 'events');
CHECKPOINT
SQL
}

sub merge_online
{
	my $parts = shift;

	return sql(<<"SQL");
SELECT region_merge_range('events', 'events_1', 'events_$parts', merged => 'merged') AS merge \\gset
CALL region_merge_wait(:merge)
SQL
}

sub merge_by_hand
{
	return sql(<<"SQL");
BEGIN;
ALTER TABLE events DETACH PARTITION events_1;
ALTER TABLE events DETACH PARTITION events_2;
CREATE TABLE merged (LIKE events);
INSERT INTO merged TABLE events_1 UNION ALL TABLE events_2;
ALTER TABLE events ATTACH PARTITION merged FOR VALUES FROM (1) TO ($rows + 3);
ANALYZE merged;
COMMIT
SQL
}

sub contender
{
	my ($name, $parts, $merge) = @_;

	return {
		setup => sub { make_table($parts); start_probe($TRAFFIC) },
		run => sub { $merge->($parts) },
		check => sub {
			$longest{$name} = max($longest{$name} // 0, stop_probe(shift));
			return sql('SELECT count(*) FROM merged') == $rows;
		}
	};
}

my %seconds = measure(
	online => contender('online', 2, \&merge_online),
	by_hand => contender('by hand', 2, \&merge_by_hand));
report_ratio("merge two partitions of @{[ $rows / 2 ]} rows / by hand",
	@seconds{qw(online by_hand)}, at_most => 1.5);

# The rows that the probe changes meanwhile are written twice.
my $inserted = <<'SQL';
SELECT pg_stat_force_next_flush() \g /dev/null
SELECT n_tup_ins FROM pg_stat_user_tables WHERE relname = 'merged'
SQL
my $month = contender('online, 30 partitions', 30, \&merge_online);
my $probe = $month->{setup}->();
report_ratio('merge the same rows in 30 partitions / in two',
	seconds($month->{run}), $seconds{online});
$month->{check}->($probe) or die "the 30 partitions were not merged\n";
report_ratio('rows written for 30 partitions / rows',
	sql($inserted), $rows, unit => 'rows', at_most => 1.01);

report_figure("longest query: $_", $longest{$_}, /^online/ ? (at_most => 0.1) : ())
  for sort keys %longest;
