# A database made by the last release goes through the new package, a restart
# and the update, while the application writes and does DDL.
use strict;
use warnings;

use IPC::Run                ();
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use ReclaimTest;
use ReclaimTest::Garage;
use ReclaimTest::Release;
use Test::More;

need_program('garage');
my $release = ReclaimTest::Release->install;
my $s3 = ReclaimTest::Garage->start;
my $node = start_node('main', preload => 1,
	settings => { 'pg_reclaim.naptime' => '100ms', log_statement => 'none' });
my $uploads = make_store($node, 'uploads');
my $logs = make_store($node, 'logs');
my $UPDATE = 'ALTER EXTENSION pg_reclaim UPDATE';

is(sql($node, q{SELECT extversion FROM pg_extension WHERE extname = 'pg_reclaim'}), '0.1.0', 'it starts at 0.1.0');
$s3->put(map { "images/$_" } 1 .. 8);
write_files($logs, map { "$_.log" } 1 .. 3);
sql($node, $s3->store_sql('images', 'images') . <<"SQL");
;
SELECT gc_create('images', 'images'), gc_create('uploads', 'uploads'), journal_create('orders', 'logs');
CREATE TABLE image (file text PRIMARY KEY);
CREATE TABLE photo (id serial PRIMARY KEY, file text NOT NULL UNIQUE);
SELECT gc_track('images', 'image', 'file'), gc_track('uploads', 'photo', 'file');
INSERT INTO image SELECT generate_series(1, 8);
SELECT journal_add('orders', '1.log', 1);

CREATE TABLE event (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE event_1 PARTITION OF event FOR VALUES FROM (1) TO (101);
SELECT reclaim_store_create('event', 'partitions', 'event', '0', '{"premake": 8}');
SELECT topic_create('events', 'event', cursors => '{reader}');
CREATE TABLE seen (id bigint PRIMARY KEY);
CREATE VIEW health AS SELECT * FROM reclaim.status;

CREATE FUNCTION upload() RETURNS text LANGUAGE plpgsql AS \$\$
DECLARE name text = gen_random_uuid();
BEGIN
    EXECUTE format('COPY (SELECT) TO %L', '$uploads/' || name);
    RETURN name;
END \$\$;
CREATE FUNCTION consume() RETURNS void LANGUAGE sql AS \$\$
    SELECT pg_advisory_xact_lock(1);
    INSERT INTO seen SELECT id FROM event
    WHERE id > (SELECT cursor_position('events', 'reader')) AND id <= (SELECT topic_horizon('events'));
    SELECT cursor_ack('events', 'reader', max(id)) FROM seen HAVING count(*) > 0;
\$\$;
CALL reclaim_run();
SQL

# The first two lock our tables in opposite orders.  A row is locked before its
# UPDATE, which would otherwise call upload() again if the row had just changed,
# and leave a file that no row ever named.
my %scripts = (
	'photo_first@10' => <<'SQL',
BEGIN;
INSERT INTO photo (file) VALUES (upload());
INSERT INTO event DEFAULT VALUES;
END;
SQL
	'event_first@5' => <<'SQL',
BEGIN;
INSERT INTO event DEFAULT VALUES;
SELECT coalesce((SELECT id FROM photo ORDER BY random() LIMIT 1 FOR UPDATE SKIP LOCKED), -1) AS id \gset
UPDATE photo SET file = upload() WHERE id = :id;
DELETE FROM photo WHERE id = (SELECT id FROM photo ORDER BY random() LIMIT 1 FOR UPDATE SKIP LOCKED);
END;
SQL
	'consumer@2' => "SELECT consume();\nSELECT * FROM health;\n",
	'ddl@1' => <<'SQL');
CREATE TABLE scratch_:client_id (a int);
CREATE INDEX ON scratch_:client_id (a);
ALTER TABLE scratch_:client_id RENAME a TO b;
DROP TABLE scratch_:client_id;
ALTER TABLE photo ALTER file SET STATISTICS 50;
SQL
my $folder = make_folder('scripts');
append_to_file("$folder/" . s/@.*//r, $scripts{$_}) for keys %scripts;

# Returns a function that ends the load, and checks that no statement failed.
sub start_load
{
	my $output = '';
	my $pgbench = IPC::Run::start(
		[ qw(pgbench -n -c 4 -R 200 -T 500), (map { "-f$folder/$_" } keys %scripts), $node->connstr('postgres') ],
		'>&', \$output);

	return sub {
		my $name = shift;

		$pgbench->signal('ALRM');    # as if its time were up
		ok($pgbench->finish && $output =~ /failed transactions: 0 / && $output !~ /error/i, $name) or diag $output;
	};
}

sub let_it_write
{
	my $until = shift() + sql($node, 'SELECT last_value FROM event_id_seq');
	return wait_for_sql($node, "SELECT last_value > $until FROM event_id_seq");
}

my $end_load = start_load();
sql($node, q{DELETE FROM image WHERE file = '1'});
wait_for_sql($node, q{SELECT count(DISTINCT store) = 3 FROM reclaim.history});
$release->upgrade_files;
sql_fails($node, $UPDATE, '55000', qr/older pg_reclaim library.*Restart the server/s, 'the update wants a restart first');
let_it_write(50);
$end_load->('the application runs on the old library, beside the new files');

# One key is left half deleted.
write_files($uploads, 'stuck/a');
chmod 0555, "$uploads/stuck" or die "chmod: $!";
sql($node, q{INSERT INTO photo VALUES (0, 'stuck/a'); DELETE FROM photo WHERE id = 0});
wait_for_sql($node, q{SELECT attempts > 0 AND state = 'deleting' FROM reclaim.objects WHERE key = 'stuck/a'});
$node->restart;
chmod 0755, "$uploads/stuck" or die "chmod: $!";

my $progress = q{SELECT (SELECT count(*) FROM reclaim.history), count(*) FROM reclaim.objects WHERE state = 'deleting'};
my $before = sql($node, $progress);
$end_load = start_load();
sql($node, <<'SQL');
DELETE FROM image WHERE file IN ('2', '3');
SELECT journal_delete('orders', '2.log', 1), journal_add('orders', '3.log', 2);
SQL
sql_fails($node, q{INSERT INTO photo VALUES (0, 'stuck/a')}, '23503', qr/being deleted/,
	'before the update, a key that is being deleted is still refused');
let_it_write(1000);    # more than was premade

my $session = session($node);
like($session->messages($_), qr/WARNING:.*library is version.*ALTER EXTENSION pg_reclaim UPDATE/s, "$_ warns")
  for 'SELECT journal_reclaim()', 'SELECT gc_reclaim()', 'CALL reclaim_run()';
is(sql($node, $progress), $before, 'nothing is deleted');
is(sql($node, q{SELECT count(*) FROM health WHERE suspension ~ '^version: '}), 4, 'the status of each store says why');

sql($node, $UPDATE);
let_it_write(200);
$end_load->('the application runs on the new library, and through the update');

sql($node, q{DELETE FROM image WHERE file = '4'; SELECT consume()});
sql($node, 'SELECT journal_reclaim(); SELECT gc_reclaim()');
ok(wait_for_files($logs, '3.log'), 'the journal\'s files are freed');
ok(wait_for_files($uploads, split /\n/, sql($node, 'SELECT file FROM photo')), 'the files left are those that rows name');
ok(wait_until(sub { "@{[ grep { /^\d/ } $s3->list('images/') ]}" eq '5 6 7 8' }), 'and so are the S3 objects');

# A horizon may lag, so the consumer reads until it has caught up.
wait_until(sub { sql($node, 'SELECT consume(); SELECT max(id) = (SELECT last_value FROM event_id_seq) FROM seen') =~ /t/ });
is(sql($node, 'SELECT count(*) FROM seen'), sql($node, 'SELECT last_value FROM event_id_seq'), 'the consumer missed no row');
ok(wait_for_sql($node, 'SELECT count(*) <= 100 FROM event'), 'what it has read is dropped');
ok(wait_for_sql($node, 'SELECT bool_and(failures = 0 AND suspension IS NULL) FROM health'), 'the status is clean');
unlike(slurp_file($node->logfile), qr/deadlock/, 'nobody deadlocked');

done_testing();
