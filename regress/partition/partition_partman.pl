# A topic on a table whose partitions pg_partman makes, and taking that over.
use strict;
use warnings;

use PostgreSQL::Test::Utils qw(slurp_file);
use ReclaimTest;
use Test::More;

debian_build_only();
my $node = start_node('main', settings => { 'pg_reclaim.enabled' => 'off' });
my $psql = session($node);

# pg_partman 5 renamed the kind of partitioning, and changed the arguments' order.
$psql->query(<<'SQL');
CREATE SCHEMA partman;
CREATE EXTENSION pg_partman SCHEMA partman;
CREATE PROCEDURE manage(parent text, control text, width text, start text) LANGUAGE sql
BEGIN ATOMIC
    SELECT partman.create_parent(p_parent_table => parent, p_control => control,
                                 p_interval => width, p_start_partition => start, p_premake => 2,
                                 p_type => CASE WHEN extversion LIKE '4.%' THEN 'native' ELSE 'range' END)
    FROM pg_extension WHERE extname = 'pg_partman';
END;
CREATE TABLE by_time (id bigserial, at timestamptz NOT NULL) PARTITION BY RANGE (at);
CALL manage('public.by_time', 'at', '1 day', (current_date - 6)::text);
INSERT INTO by_time (at) SELECT current_date - n FROM generate_series(6, 0, -1) n;
CREATE TABLE by_id (id bigserial) PARTITION BY RANGE (id);
CALL manage('public.by_id', 'id', '10', '0');
UPDATE partman.part_config SET retention = '30' WHERE parent_table = 'public.by_id'
SQL

my $warning = qr/WARNING: .*pg_partman's own retention is on for table public.by_id/;
like($psql->messages(q{SELECT reclaim_store_create('by_id', 'partitions', 'by_id', '0')}),
	$warning, 'a store warns of its retention');
like($psql->messages(q{SELECT topic_create('ids', 'by_id', cursors => '{c}')}),
	$warning, 'and so does a topic');
is( $psql->messages(
		q{SELECT reclaim_store_create('by_time', 'partitions', 'by_time', '0');
		  SELECT topic_create('times', 'by_time', cursors => '{c}', id_column => 'id')}),
	'',
	'but only where it is on');

$psql->query(q{SELECT cursor_ack('times', 'c', 4); CALL reclaim_run()});
is($psql->query('SELECT min(id), count(*) FROM by_time'), '5|3', 'the days that were read go');
like(
	$psql->messages('INSERT INTO by_time (at) VALUES (current_date - 5)'),
	qr/55000: the partition for "at" = .* was sealed and dropped/,
	'and its DEFAULT partition takes no row for them');

$psql->query('UPDATE partman.part_config SET retention = NULL');
$psql->query(<<'SQL') for 1 .. 5;
INSERT INTO by_id SELECT FROM generate_series(1, 15);
SELECT partman.run_maintenance();
SELECT cursor_ack('ids', 'c', topic_horizon('ids'));
CALL reclaim_run()
SQL
is($psql->query('SELECT min(id), max(id), count(DISTINCT tableoid) FROM by_id'),
	'70|75|1', 'it goes on making partitions while we drop them');
is($psql->query('SELECT sum(failures) FROM reclaim.status'), 0, 'and nothing fails');
like($psql->messages(q{SELECT reclaim_alter('by_id', 'premake', '1')}),
	qr/pg_partman makes partitions of table public.by_id too/, 'two makers of partitions get a warning');

# The manual's steps, on a table whose primary key is in pg_partman's template
$psql->query(<<'SQL');
CREATE TABLE events (id uuid DEFAULT gen_random_uuid(), at timestamptz NOT NULL) PARTITION BY RANGE (at);
CALL manage('public.events', 'at', '1 day', (current_date - 40)::text);
UPDATE partman.part_config SET retention = '30 days', retention_keep_table = false, premake = 3
WHERE parent_table = 'public.events';
ALTER TABLE partman.template_public_events ADD PRIMARY KEY (id);
INSERT INTO events (at) SELECT current_date - n FROM generate_series(40, -2, -1) n;
SELECT partman.run_maintenance('public.events');
INSERT INTO events (at) VALUES (current_date + 20)
SQL
my $steps = join "\n", slurp_file('docs/guides/pg_partman.md') =~ /^```pgsql\n(.*?)^```$/msg;
unlike($psql->messages($steps), qr/ERROR|WARNING/, 'the steps in the manual run');
$psql->query(q{SELECT reclaim_alter('events', 'grace', '0'), reclaim_alter('events', 'retention_time', '10 days');
               CALL reclaim_run('events'); SELECT partman.run_maintenance('public.by_time')});
is($psql->query(q{SELECT current_date - min(at)::date, count(*) FROM events}), '10|14', 'old days go, and no others');
is($psql->query(q{SELECT default_rows, headroom > 20, problem FROM reclaim.partitioned WHERE store = 'events'}),
	'0|t|', 'the row in DEFAULT has a partition');
like($psql->messages('INSERT INTO events SELECT gen_random_uuid() AS id, current_date + 10 UNION ALL
                      SELECT id, at FROM events WHERE at = current_date + 10;' x 2),
	qr/23505/, "new partitions have the template's primary key");
$psql->quit;

done_testing();
