# What a pass over topics costs, by their number and by what has changed.
use strict;
use warnings;

use ReclaimBench;

start_server(settings => { synchronous_commit => 'off' });
sql('SET client_min_messages = warning');

my $LEDGERS = 100;

# Topic n gets the ledgers after (n - 1) * $LEDGERS.  To save time they are
# copies of one that the functions made.
sub fill
{
	my $topics = shift;

	sql(<<"SQL");
DROP EXTENSION pg_reclaim;
CREATE EXTENSION pg_reclaim;
DO \$\$ BEGIN
    FOR n IN 1 .. $topics LOOP
        PERFORM topic_create('t' || n, cursors => '{c}');
        COMMIT;
    END LOOP;
END \$\$;
SELECT ledger_close(ledger_create('{a,b,c}', 2, 2), 0, 10);
WITH model AS (DELETE FROM reclaim.ledger RETURNING *)
INSERT INTO reclaim.ledger
SELECT (t.id - 1) * $LEDGERS + n + 1, last_entry, length, n, n * length, version, created_at,
       closed_at, NULL, t.id, NULL, ensemble_size, write_quorum, ack_quorum, in_recovery,
       replicating, condemned, first_entries, members, digest, password, custom
FROM model, reclaim.topic t, generate_series(0, $LEDGERS - 1) n;
UPDATE reclaim.topic SET newest_ledger = id * $LEDGERS;
VACUUM ANALYZE
SQL
	return;
}

my ($few, $many) = (20, 20 + scaled(9_980));
my %seconds;
for my $topics ($few, $many)
{
	my $consumed = 0;

	fill($topics);
	$seconds{$topics} = {
		measure(
			idle => { run => sub { sql('CALL reclaim_run();' x 200) } },
			changed => {
				setup => sub {
					$consumed += 2;
					sql("SELECT cursor_ack('t' || n, 'c', (n - 1) * $LEDGERS + $consumed, 0) FROM generate_series(1, $few) n");
				},
				run => sub { sql('CALL reclaim_run()') },
				check => sub { sql('SELECT count(*) FROM reclaim.ledger') == $topics * $LEDGERS - $few * $consumed }
			})
	};
}
report_ratio("200 idle passes: $many topics / $few", (map { $seconds{$_}{idle} } $many, $few), at_most => 2);
report_ratio("a pass that trims $few topics: of $many / of $few",
	(map { $seconds{$_}{changed} } $many, $few), at_most => 2);
