# Collecting large objects, against vacuumlo.
use strict;
use warnings;

use ReclaimBench;

start_server(allows_snapshot => 1);
my $objects = scaled(200_000);
my $waits = $ENV{BENCH_SNAPSHOT} ? 'false' : 'true';

sql(<<"SQL");
CREATE DATABASE model;
\\c model
CREATE TABLE image (id int PRIMARY KEY, data oid);
CREATE INDEX ON image (data);
INSERT INTO image SELECT n, lo_from_bytea(0, 'a small picture') FROM generate_series(1, $objects) n;
VACUUM ANALYZE;
\\c $ENV{PGDATABASE}
SQL

# Each run has a fresh copy, in which every $every-th row was deleted.
sub contender
{
	my ($every, $is_ours) = @_;
	my $track = $is_ours ? <<"SQL" : '';
CREATE EXTENSION pg_reclaim;
SELECT reclaim_store_create('blobs', 'large_object', grace => '0', options => '{"wait_for_snapshots": $waits}');
SELECT gc_create('c', 'blobs'), gc_track('c', 'image', 'data');
SQL

	return {
		setup => sub {
			sql(<<"SQL");
\\c $ENV{PGDATABASE}
SET client_min_messages = warning;
DROP DATABASE IF EXISTS run;
CREATE DATABASE run TEMPLATE model STRATEGY file_copy;
\\c run
SET client_min_messages = warning;
$track
DELETE FROM image WHERE id % $every = 0;
SELECT count(*) FROM pg_largeobject_metadata
SQL
		},
		run => sub { $is_ours ? sql('CALL reclaim_run()') : run_program(qw(vacuumlo run)) },
		check => sub { sql('SELECT count(*) FROM pg_largeobject_metadata') == $objects - int($objects / $every) }
	};
}

my %half = measure(ours => contender(2, 1), vacuumlo => contender(2, 0));
report_ratio("half of $objects are garbage: vacuumlo / ours", @half{qw(vacuumlo ours)}, at_least => 2.5);

my $every = int($objects / 100) || 1;
my %few = measure(ours => contender($every, 1), vacuumlo => contender($every, 0));
report_ratio("100 of $objects are garbage: vacuumlo / ours", @few{qw(vacuumlo ours)}, at_least => 10);
