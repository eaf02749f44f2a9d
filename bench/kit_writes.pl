# Writing to a table that the kit tracks, against a plain one and a foreign key.
use strict;
use warnings;

use ReclaimBench;

start_server(preload => 0);
my $rows = scaled(100_000);
my @tables = qw(plain tracked keyed);

sql('DROP EXTENSION pg_reclaim');
run_program('pg_reclaim kit | PGOPTIONS=--client-min-messages=warning psql -Xq -v ON_ERROR_STOP=1');
sql("CREATE TABLE $_ (id serial PRIMARY KEY, file text); CREATE INDEX ON $_ (file)") for @tables;
sql(<<"SQL");
SELECT reclaim.gc_create('c'), reclaim.gc_track('c', 'tracked', 'file');
CREATE TABLE object (key text PRIMARY KEY);
INSERT INTO object SELECT 'file' || n FROM generate_series(1, $rows) n;
ALTER TABLE keyed ADD FOREIGN KEY (file) REFERENCES object;
-- A collection in use has deleted keys to look among.
INSERT INTO reclaim.gc_fence SELECT 1, 'old' || n, 'deleted' FROM generate_series(1, $rows / 10) n;
VACUUM ANALYZE
SQL

my %single = measure_statements(scaled(4_000),
	map { $_ => "\\set n random(1, $rows)\nINSERT INTO $_ (file) VALUES ('file' || :n)" } @tables);
report_ratio('durable one-row INSERTs a second: kit / foreign key', (map { 1 / $_ } @single{qw(tracked keyed)}),
	unit => '/s', at_least => 1);
report_ratio('the same: kit / plain', (map { 1 / $_ } @single{qw(tracked plain)}), unit => '/s');

sub bulk
{
	my $table = shift;

	return $table => {
		setup => sub { sql("TRUNCATE $table; TRUNCATE reclaim.gc_queue") },
		run => sub { sql("INSERT INTO $table (file) SELECT 'file' || n FROM generate_series(1, $rows) n") }
	};
}
my %bulk = measure(map { bulk($_) } @tables);
report_ratio("INSERT of $rows rows: kit / foreign key", @bulk{qw(tracked keyed)});
report_ratio('the same: kit / plain', @bulk{qw(tracked plain)});
