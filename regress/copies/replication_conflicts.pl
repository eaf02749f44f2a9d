# A subscriber with stores of its own: no trigger of ours stops its apply worker.
use strict;
use warnings;

use ReclaimTest;
use ReclaimTest::Logical qw(start_logical messages subscribe catch_up);
use Test::More;

my $publisher = start_logical('publisher');
my $subscriber = start_logical('subscriber');
my $folder = make_store($subscriber, 'files');
my $CONFLICTS = 'SELECT store, tbl, problem, key FROM reclaim.conflicts ORDER BY 1, 2, 3, 4';

sql($_, <<'SQL') for $publisher, $subscriber;
CREATE TABLE tick (id bigint PRIMARY KEY);
CREATE TABLE doc (id int PRIMARY KEY, file text);
CREATE TABLE o (id bigserial PRIMARY KEY, body text) PARTITION BY RANGE (id);
CREATE TABLE o1 PARTITION OF o FOR VALUES FROM (1) TO (11);
CREATE TABLE o2 PARTITION OF o FOR VALUES FROM (11) TO (21);
CREATE TABLE o3 PARTITION OF o FOR VALUES FROM (21) TO (31);
CREATE TABLE o4 PARTITION OF o FOR VALUES FROM (31) TO (41);
CREATE TABLE rest PARTITION OF o DEFAULT;
SQL
make_store($publisher, 'theirs');
sql($publisher, q{CREATE PUBLICATION p FOR ALL TABLES WITH (publish_via_partition_root); INSERT INTO doc VALUES (1, 'a')});

# Here a and b are deleted, o1 is dropped, o2 is deleting, and o3 is condemned.
write_files($folder, qw(a b c));
sql($subscriber, <<'SQL');
SELECT gc_create('c', 'files'), gc_track('c', 'doc', 'file');
INSERT INTO doc VALUES (1, 'a'), (2, 'b');
DELETE FROM doc;
SELECT reclaim_store_create('o', 'partitions', 'o', grace => '0'), topic_create('t', 'o', cursors => '{reader}');
SELECT setval('o_id_seq', 10);
INSERT INTO o DEFAULT VALUES;
SELECT cursor_ack('t', 'reader', 10) FROM topic_horizon('t');
CALL reclaim_run();
CREATE VIEW obstacle AS TABLE o2;
SELECT setval('o_id_seq', 20);
INSERT INTO o DEFAULT VALUES;
SELECT cursor_ack('t', 'reader', 20) FROM topic_horizon('t');
CALL reclaim_run();
SELECT reclaim_alter('o', 'grace', '1 day'), setval('o_id_seq', 30);
INSERT INTO o DEFAULT VALUES;
SELECT cursor_ack('t', 'reader', 30) FROM topic_horizon('t');
CALL reclaim_run();
DROP VIEW obstacle;

-- Only a crash would leave it marked.
UPDATE reclaim.object SET state = 'deleting' WHERE key = 'public.o2';
UPDATE reclaim.store_state SET deleting_through = now();
SQL
my $STATES = q{SELECT string_agg(state, ' ' ORDER BY key) FROM reclaim.objects WHERE key ~ 'o[123]'};
is(sql($subscriber, $STATES), 'deleting condemned', 'the partitions are on their way out');

like(subscribe($subscriber, $publisher), qr/leaves out the tables of pg_reclaim.*stores or datasets already/s,
	'a database with stores does not take those of the publisher');
like(messages($subscriber, 'ALTER SUBSCRIPTION s REFRESH PUBLICATION WITH (copy_data = false)'), qr/leaves out/, 'nor in a refresh');
make_store($publisher, 'more');
sql($publisher, q{INSERT INTO doc VALUES (2, 'b'), (3, 'b'), (4, 'c'); INSERT INTO o VALUES (5), (15), (25), (35)});
ok(catch_up($subscriber, $publisher), 'replication goes on');
is(sql($subscriber, 'SELECT store FROM reclaim.status WHERE suspension IS NULL ORDER BY 1'), "files\no", 'its stores are its own');
is(sql($subscriber, $CONFLICTS), <<'ROWS' =~ s/\n$//r, 'each row is reported, from the first copy or later');
files|public.doc|names a deleted object|a
files|public.doc|names a deleted object|b
o|public.o2|changed a sealed partition|
o|public.o2|is behind the topic's horizon|15
o|public.o3|changed a sealed partition|
o|public.o3|is behind the topic's horizon|25
o|public.rest|belongs to a dropped partition|'5'
o|public.rest|is behind the topic's horizon|5
ROWS
ok($subscriber->log_contains(qr/WARNING:  pg_reclaim accepted a replicated row of public.doc/), 'and logged');
is(sql($subscriber, $STATES), 'deleting live', 'a condemned partition is live again');

sql($subscriber, 'CALL reclaim_run()');
is(sql($subscriber, 'SELECT count(*) FROM o WHERE id % 10 = 5'), 4, 'no late row is dropped');
like(sql($subscriber, q{SELECT last_error FROM reclaim.objects WHERE key = 'public.o2'}), qr/seal .* was lifted/, 'and the purge says why');
like(sql($subscriber, q{SELECT failures, last_error FROM reclaim.status WHERE store = 'files'}),
	qr/^2\|a replicated row of public.doc names a deleted object/, 'the status shows them, also after a pass');
sql_fails($subscriber, q{SET session_replication_role = replica; INSERT INTO doc VALUES (9, 'a')},
	'23503', qr/has been deleted/, 'a user is still refused');
sql_fails($subscriber, q{CREATE ROLE other; SET ROLE other; SELECT reclaim_dismiss('files')},
	'42501', qr/files/, 'only an owner dismisses them');
is(sql($subscriber, q{SELECT reclaim_dismiss('c'); SELECT failures FROM reclaim.status WHERE store = 'files'}), "2\n0", 'an owner does');

sql($subscriber, q{SELECT reclaim_alter('t', 'backlog_bytes', '1'), setval('o_id_seq', 35); CALL reclaim_run()});
sql_fails($subscriber, 'INSERT INTO o DEFAULT VALUES', '53400', qr/backlog/, 'the backlog is full');
sql($publisher, 'INSERT INTO o VALUES (38); DELETE FROM doc WHERE id = 4');
ok(catch_up($subscriber, $publisher), 'which stops nothing either');
like(sql($subscriber, $CONFLICTS), qr/backlog was full/, 'and is reported');
sql($subscriber, 'CALL reclaim_run(); DROP SUBSCRIPTION s');
is_deeply([ list_files($folder) ], [], 'a replicated delete frees its file');

# The other reasons to leave our tables out
my $origin = $publisher->connstr('postgres') =~ s/'/''/gr;
my $CREATE = "CREATE SUBSCRIPTION s CONNECTION '$origin' PUBLICATION p WITH (enabled = false, copy_data = false";
like(messages($subscriber, "SET pg_reclaim.follow_publisher = off; $CREATE); DROP SUBSCRIPTION s"),
	qr/leaves out.*follow_publisher is off/s, 'the setting');
like(messages($subscriber, "$CREATE, binary); DROP SUBSCRIPTION s"), qr/leaves out.*binary form/s, 'binary');
is(sql($subscriber, 'SELECT count(suspension) FROM reclaim.status'), 0, 'the stores go on');

sql($subscriber, 'DROP EXTENSION pg_reclaim CASCADE; CREATE EXTENSION pg_reclaim');
like(messages($subscriber, "$CREATE); DROP SUBSCRIPTION s" =~ s/, copy_data = false//r),
	qr/has not copied all the tables.*\bpin\b/s, 'a cut-over before the copy is complete gets a warning');

done_testing();
