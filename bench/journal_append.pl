# Reporting records, against the index that a user would write in PL/pgSQL.
use strict;
use warnings;

use ReclaimBench;

start_server(allows_snapshot => 1);
my $folder = make_folder();

sql(<<'SQL');
SET client_min_messages = warning;
CREATE TABLE live (id bigint PRIMARY KEY, segment int NOT NULL, bytes int NOT NULL);
CREATE TABLE segment (id int PRIMARY KEY, positives bigint, negatives bigint, live_bytes bigint);

CREATE FUNCTION plain_add(seg int, ids bigint[], sizes int[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO live SELECT id, seg, size FROM unnest(ids, sizes) r (id, size);
    INSERT INTO segment AS s SELECT seg, count(*), 0, sum(size) FROM unnest(sizes) size
    ON CONFLICT (id) DO UPDATE SET positives = s.positives + excluded.positives,
                                   live_bytes = s.live_bytes + excluded.live_bytes;
END $$;

CREATE FUNCTION plain_delete(ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    WITH gone AS (DELETE FROM live WHERE id = ANY (ids) RETURNING segment, bytes)
    UPDATE segment s SET negatives = s.negatives + g.count, live_bytes = s.live_bytes - g.sum
    FROM (SELECT segment, count(*), sum(bytes) FROM gone GROUP BY 1) g WHERE s.id = g.segment;
END $$;

CREATE FUNCTION plain_add_one(seg int, record bigint, size int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO live VALUES (record, seg, size);
    UPDATE segment SET positives = positives + 1, live_bytes = live_bytes + size WHERE id = seg;
    IF NOT FOUND THEN INSERT INTO segment VALUES (seg, 1, 0, size); END IF;
END $$;

CREATE FUNCTION plain_delete_one(record bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    gone live;
BEGIN
    DELETE FROM live WHERE id = record RETURNING * INTO STRICT gone;
    UPDATE segment SET negatives = negatives + 1, live_bytes = live_bytes - gone.bytes
    WHERE id = gone.segment;
END $$;
SQL

# A transaction for each batch of 1,000, and a segment for each ten batches.
sub contender
{
	my ($add, $delete, $check) = @_;
	my $each = 'FOR b IN SELECT * FROM batch ORDER BY n LOOP';

	return {
		setup => sub {
			sql(<<"SQL");
TRUNCATE live, segment;
DROP EXTENSION pg_reclaim;
CREATE EXTENSION pg_reclaim;
SELECT reclaim_store_create('files', 'directory', '$folder');
SELECT journal_create('j', 'files');
CHECKPOINT
SQL
		},
		run => sub {
			sql(<<"SQL");
DO \$\$
DECLARE
    b record;
    adds text[] := array_fill('add'::text, '{1000}');
    deletes text[] := array_fill('delete'::text, '{1000}');
    sizes int[] := array_fill(100, '{1000}');
BEGIN
    $each PERFORM $add; COMMIT; END LOOP;
    $each PERFORM $delete; COMMIT; END LOOP;
END \$\$
SQL
		},
		check => sub { sql($check) eq 't' }
	};
}

sub compare
{
	my ($what, $records, $id, $one_by_one, $target) = @_;
	my $batches = scaled($records / 1000);
	my $ours = 'SELECT sum(positives) > 0 AND sum(live_bytes) = 0 FROM reclaim.journal_segments';
	my $plain = 'SELECT sum(positives) > 0 AND sum(live_bytes) = 0 FROM segment';

	sql(<<"SQL");
DROP TABLE IF EXISTS batch;
CREATE TABLE batch (n int, ids bigint[]);
ALTER TABLE batch ALTER ids SET STORAGE EXTERNAL;
INSERT INTO batch SELECT i / 1000, array_agg($id)
FROM generate_series(0, $batches * 1000 - 1) i GROUP BY 1
SQL
	my %seconds = measure(
		$one_by_one
		? ( ours => contender(
				q{journal_add('j', 'a' || b.n / 10, id, 100) FROM unnest(b.ids) id},
				q{journal_delete('j', 'd' || b.n / 10, id, 100) FROM unnest(b.ids) id}, $ours),
			plain => contender(
				'plain_add_one(b.n / 10, id, 100) FROM unnest(b.ids) id',
				'plain_delete_one(id) FROM unnest(b.ids) id', $plain))
		: ( ours => contender(
				q{journal_append('j', 'a' || b.n / 10, adds, b.ids, sizes)},
				q{journal_append('j', 'd' || b.n / 10, deletes, b.ids, sizes)}, $ours),
			plain => contender('plain_add(b.n / 10, b.ids, sizes)', 'plain_delete(b.ids)', $plain)));
	report_ratio(
		"$what / PL/pgSQL",
		(map { int(2000 * $batches / $_) } @seconds{qw(ours plain)}),
		at_least => $target,
		unit => '/s');
	return;
}

compare('batches of ascending ids', 500_000, 'i', 0, 2);
compare('batches of random ids', 200_000, 'hashint8extended(i, 0)', 0, 1);
my $shuffled = 'i * 104729::bigint % ' . (scaled(200_000) + 3);
compare('batches of shuffled ids', 200_000, $shuffled, 0, 1);
{
	local $ENV{BENCH_SNAPSHOT} = 1;
	compare('... under an old snapshot', 200_000, $shuffled, 0, 0.8);
}
compare('a call per record', 30_000, 'i', 1, 1);
