# Reporting edits, against the upserts that a user would write in PL/pgSQL.
use strict;
use warnings;

use ReclaimBench;

start_server();
my $folder = make_folder();

sql(<<'SQL');
SET client_min_messages = warning;
CREATE TABLE lowest (region text, family text, seq bigint, PRIMARY KEY (region, family));
CREATE TABLE highest (segment text, region text, seq bigint, PRIMARY KEY (segment, region));

CREATE FUNCTION plain_append(seg text, reg text, families text[], id bigint)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO lowest AS l SELECT reg, unnest(families), id
    ON CONFLICT (region, family) DO UPDATE SET seq = id WHERE l.seq > id;
    INSERT INTO highest AS h VALUES (seg, reg, id)
    ON CONFLICT (segment, region) DO UPDATE SET seq = id WHERE h.seq < id;
END $$;

CREATE TABLE batch (n int PRIMARY KEY, regions text[], families text[], seqs bigint[]);
ALTER TABLE batch ALTER regions SET STORAGE EXTERNAL, ALTER families SET STORAGE EXTERNAL,
                  ALTER seqs SET STORAGE EXTERNAL;
SQL

# Batches of 1,000 edits, spread over 20 regions with two families each
my $batches = 10 * scaled(50);
sql(<<"SQL");
INSERT INTO batch
SELECT i / 1000, array_agg('r' || i % 20), array_agg('f' || i / 20 % 2), array_agg(i)
FROM generate_series(0, $batches * 1000 - 1) i GROUP BY 1
SQL

my $each = 'FROM unnest(b.regions, b.families, b.seqs) e (region, family, seq)';
my %call = (
	plain => "plain_append(segment, region, ARRAY[family], seq) $each",
	one => "wal_append('w', segment, region, ARRAY[family], seq) $each",
	many => q{wal_append_many('w', segment, b.regions, b.families, b.seqs)});

sub start_over
{
	sql(<<"SQL");
TRUNCATE lowest, highest;
DROP EXTENSION pg_reclaim;
CREATE EXTENSION pg_reclaim;
SELECT reclaim_store_create('files', 'directory', '$folder');
SELECT wal_create('w', 'files');
CHECKPOINT
SQL
	return;
}

# A transaction for each batch, and a segment for each ten batches
sub report_batches
{
	my ($how, $first, $count) = @_;

	sql(<<"SQL");
DO \$\$
DECLARE
    b batch;
    segment text;
BEGIN
    FOR i IN $first .. $first + $count - 1 LOOP
        SELECT * INTO b FROM batch WHERE n = i;
        segment := i / 10;
        PERFORM $call{$how};
        COMMIT;
    END LOOP;
END \$\$
SQL
	return;
}

my $tenth = $batches / 10;
my %seconds = measure(
	map {
		my $how = $_;
		my $highest = $how eq 'plain' ? 'max(seq) FROM highest' : 'max(highest) FROM reclaim.wal_regions';
		$how => {
			setup => \&start_over,
			run => sub { report_batches($how, 0, 2 * $tenth) },
			check => sub { sql("SELECT $highest") == 2000 * $tenth - 1 }
		}
	} keys %call);
my %rate = map { $_ => int(2000 * $tenth / $seconds{$_}) } keys %seconds;
report_ratio('wal_append / PL/pgSQL', @rate{qw(one plain)}, at_least => 2, unit => '/s');
report_ratio('wal_append_many / PL/pgSQL', @rate{qw(many plain)}, at_least => 20, unit => '/s');

my (@first, @final);
for (1 .. 3)
{
	start_over();
	my @tenths = under_snapshot(
		sub { map { my $n = $_; seconds(sub { report_batches('one', $n * $tenth, $tenth) }) } 0 .. 9 });

	push @first, $tenths[0];
	push @final, $tenths[-1];
}
report_ratio("${batches}000 appends under a snapshot: last tenth / first",
	(map { int(1000 * $tenth / median(@$_)) } \@final, \@first), at_least => 0.8, unit => '/s');
