# The kit by itself, with this test as its coordinator: sources, races at each
# isolation level, DDL, and installing.
use strict;
use warnings;

use ReclaimTest;
use ReclaimTest::Managed qw(start_managed app_session install_kit kit_database);
use Test::More;

my $managed = start_managed('managed', wal_level => 'logical');
my $app = kit_database($managed, 'app');
my ($coordinator, $writer) = map { app_session($managed, 'app') } 1 .. 2;
my $round = 0;

sub arguments
{
	my ($request, $numbers, $keys, $texts) = @_;

	return "'c', 'token', (SELECT ARRAY[1, 0, max(last_parcel), max(last_parcel)] FROM reclaim.gc_member),"
	  . " '$request', '{$numbers}', '{@{[ $keys // '' ]}}', '{@{[ $texts // '' ]}}'";
}

sub ask
{
	my ($columns, @request) = @_;

	return $coordinator->query("SELECT $columns FROM reclaim.gc_serve(" . arguments(@request) . ') ORDER BY 1') =~ tr/\n/ /r;
}

sub step
{
	my ($request, $keys) = @_;

	return $coordinator->query("CALL reclaim.gc_serve_in_steps('c', 'token', '{1,0,0,0}', '$request', '{$round,0}', '{$keys}', '{}')");
}

sub fence   { my $keys = shift; $round++; return step('fence', $keys) }
sub mark    { my $keys = shift; return step('mark', $keys) }
sub named   { my $keys = shift; return ask('DISTINCT key COLLATE "C"', 'inquire', '0,1,0', $keys) }
sub losses  { return ask(q{DISTINCT CASE kind WHEN 'loss' THEN key ELSE '' END COLLATE "C"}, 'sync', -1) =~ s/^ //r }
sub problem { return ask('max(detail)', 'sync', -1) }
sub track   { my $arguments = shift; return $app->messages("SELECT reclaim.gc_track('c', $arguments)") }

sub settle
{
	my $state = shift;

	return $coordinator->query(<<"SQL");
SELECT reclaim.gc_settle(1, array_agg(key), array_agg('$state'::text), array_agg(changed_xid::text::bigint))
FROM reclaim.gc_fence WHERE state IN ('condemned', 'deleting')
SQL
}

sub delete_keys { my $keys = shift; losses(); fence($keys); mark($keys); return settle('deleted') }

$coordinator->query(q{SELECT reclaim.gc_serve('c', 'token', '{1,0,0,0}', 'join', '{0,0}', '{}', '{me}')});
is($app->query(q{SELECT rolsuper FROM pg_roles WHERE rolname = user}), 'f', 'all this needs no superuser');

# Kinds of source, each read whole and then through its index
$app->query(<<'SQL');
CREATE DOMAIN name_of_file AS varchar(200);
CREATE TABLE "odd %s" ("Key %" name_of_file, list text[], id uuid, n int, big bigint[], meta jsonb, body text, folder text, found text);
INSERT INTO "odd %s" SELECT 'x' || g, ARRAY['y' || g], gen_random_uuid(), -g, ARRAY[-g], to_jsonb('z' || g) FROM generate_series(1, 2000) g;
SQL
my $hints = join '', map { track(qq{'"odd %s"', $_}) } q{'Key %'}, q{'list'}, q{'id'}, q{'n'}, q{'big'}, q{$$meta -> 'files'$$},
  q{$$'t/' || found || '%s'$$}, q{'body', urls => '{https://cdn.example/m/,/m}'}, q{'folder', prefix => true};
unlike($hints, qr/ERROR/, 'columns, arrays, JSON, expressions, URLs and prefixes are tracked');
my $uuid = '0b9e6f0c-5f0e-4c53-9a1c-3f1c0d7e2b11';
my $row = qq{INSERT INTO "odd %s" VALUES ('a', '{{b,NULL},{"",c/}}', '$uuid', 7, '{9223372036854775807}',
    '{"files": [{"d": "e"}, 8.0], "other": "f"}', '<img src="http://CDN.example/m/g%20h.png?v=1"> and /m/i.png.', 'p/q/', 'j')};
my $asked = "a,A,b,c,$uuid,7,07,99999999999999999999,9223372036854775807,d,e,8,f,g h.png,i.png,t/j%s,p/q/r/s,p/x";
my $given = "$uuid 7 8 9223372036854775807 a b e g h.png i.png p/q/r/s t/j%s";
$app->query($row);
is(named($asked), $given, 'a row gives its keys');
$app->query(join '', $hints =~ /^HINT:  (CREATE INDEX .*)/mg);
is($app->query(q{SELECT count(*) FILTER (WHERE reclaim.gc_prefers_index(s, tbl, 1)), count(*) FROM reclaim.gc_source s}),
	'10|10', 'the advised indexes serve');
is(named($asked), $given, 'and find the same');
$app->query(q{UPDATE "odd %s" SET list = '{b,k}', meta = meta || '{"other": 1}' WHERE n = 7});
is(losses(), '', 'an update that keeps the keys loses none');
$app->query('DELETE FROM "odd %s" WHERE n = 7');
is(losses(), "$uuid 7 8 9223372036854775807 a b e g h.png i.png i.png. k p/q/ t/j%s", 'a delete loses them all');

my %refusals = (
	q{'doc', 'nope'} => '42703', q{'doc', 'file || now()'} => '42P17', q{'doc', 'length(file) > 1'} => '42804',
	q{'doc', '''x''::text'} => '22023', q{'pg_roles', 'rolname'} => '42809', q{'pg_class', 'relname'} => '42501',
	q{'doc', '1)); DROP TABLE doc; SELECT ((1'} => '42601', q{'doc', 'file) || (file'} => '42601',
	q{'doc', NULL} => '22023', q{'doc', 'file', urls => '{*}'} => '22023', q{'doc', 'file', on_deleted => 'x'} => '22023');
like(track($_), qr/ERROR:  $refusals{$_}/, "gc_track refuses $_") for sort keys %refusals;

# Races with a writer whose snapshot is older than the fence
for my $level ('READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE')
{
	my $k = lc substr $level, 0, 3;
	my $begin = "BEGIN ISOLATION LEVEL $level; SELECT count(*) FROM doc";

	$writer->query("$begin; INSERT INTO doc VALUES ('${k}0')");
	is(fence("${k}0"), 'n', "$level: a writer that missed the fence is waited for");
	$writer->query("COMMIT; $begin");
	fence("${k}1,${k}2,${k}9/x");
	$writer->query(qq{INSERT INTO doc VALUES ('${k}1'); INSERT INTO "odd %s" (folder) VALUES ('${k}9/')});
	is(mark("${k}1,${k}9/x"), 'nn', "$level: an open rescue, by a key or a prefix, stops the mark");
	$writer->query("COMMIT; $begin");
	is(mark("${k}1,${k}2,${k}9/x"), 'nyn', "$level: and so does a committed one");
	like($writer->messages("INSERT INTO doc VALUES ('${k}2')"), qr/23503.*being deleted/s, "$level: a marked key is refused");
	losses();
	is(mark("${k}1"), 'n', "$level: a rescue that has left the queue ends the round");
	$writer->query("ROLLBACK; $begin");
	settle('none');
	is($writer->messages("INSERT INTO doc VALUES ('${k}2'); COMMIT"), '', "$level: a mark that was taken back refuses nothing");
}
is($app->query('SELECT count(*) FROM reclaim.gc_fence'), 0, 'no fence is left, of a folder either');

fence('s1');
$_->query(q{BEGIN ISOLATION LEVEL SERIALIZABLE; INSERT INTO doc VALUES ('s2'); SELECT reclaim.gc_expect('c', '{s3}')}) for $app, $writer;
$_->query(q{INSERT INTO doc VALUES ('s1'); SELECT reclaim.gc_expect('c', '{s4}')}) for $app, $writer;
is(join('', map { $_->messages('COMMIT') } $app, $writer), '', 'serializable writers do not conflict over the fences');
settle('none');

delete_keys('dead.png');
is($app->messages(q{INSERT INTO "odd %s" (body) VALUES ('/m/dead.png')}), '', 'a dead link is accepted');
track(q{'doc', 'file', on_deleted => 'Allow'});
is($app->messages(q{INSERT INTO doc VALUES ('dead.png'); DELETE FROM doc}), '', 'and any deleted key, if that is asked for');
track(q{'doc', 'file'});
$app->query(q{SELECT reclaim.gc_untrack('c', '"odd %s"'); DROP TABLE "odd %s"});

# Partitions and TRUNCATE
$app->query(<<'SQL');
CREATE TABLE part (n int, file text) PARTITION BY LIST (n);
CREATE TABLE part1 PARTITION OF part FOR VALUES IN (1);
SELECT reclaim.gc_track('c', 'part', 'file');
SQL
losses();
$app->query(q{CREATE TABLE part2 PARTITION OF part FOR VALUES IN (2); INSERT INTO part VALUES (1, 'p1'), (2, 'p2'); TRUNCATE part});
is(losses(), 'p1 p2', 'TRUNCATE loses the keys, of a new partition too');
$app->query(q{INSERT INTO part2 VALUES (2, 'p3'); TRUNCATE part2});
is(losses(), 'p3', 'which can be truncated by itself');

$app->query(q{CREATE TABLE part3 AS SELECT 3 AS n, 'p4' AS file});
fence('p4');
$app->query('BEGIN; ALTER TABLE part ATTACH PARTITION part3 FOR VALUES IN (3)');
is(mark('p4'), 'n', 'nothing is marked during ATTACH PARTITION');
$app->query('COMMIT');
is(mark('p4'), 'n', 'or after it');
fence('p5');
$app->query(q{ALTER TABLE doc DISABLE TRIGGER USER; INSERT INTO doc VALUES ('p5'); ALTER TABLE doc ENABLE ALWAYS TRIGGER reclaim_gc_1});
is(mark('p5'), 'n', 'or after a load with the trigger off');
settle('none');
$app->query(q{CREATE TABLE part4 AS SELECT 4 AS n, 'dead.png' AS file; ALTER TABLE part ATTACH PARTITION part4 FOR VALUES IN (4)});
like(problem(), qr/public.part4 that name deleted objects, such as "dead.png"/, 'a deleted key that DDL brings in is reported');
$app->query('DELETE FROM part4');
is(problem(), '', 'until it is corrected');

# DDL that suspends the collection, and fails no write
my @changes = (
	[ 'ALTER TABLE t DROP file', 'file was dropped or renamed' ],
	[ 'ALTER TABLE t RENAME file TO path', 'file was dropped or renamed' ],
	[ 'ALTER TABLE t ALTER file TYPE char(10)', 'has changed its type' ],
	[ 'ALTER TABLE t DISABLE TRIGGER USER; ALTER TABLE t ENABLE TRIGGER USER', 'not ENABLE ALWAYS' ],
	[ 'CREATE TABLE child () INHERITS (t)', 'trigger on public.child is missing' ],
	[ 'ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (n > 0)', 'row security' ],
	[ 'ALTER FUNCTION same RENAME TO other', 'does not exist' ],
	[ 'ALTER TABLE t RENAME TO t_old; CREATE TABLE t (LIKE t_old)', 'the new public.t is not tracked' ],
	[ 'DROP TABLE t; CREATE TABLE t (n int)', 'public.t was dropped' ]);
for my $change (@changes)
{
	my ($ddl, $reason) = @$change;

	$app->query(<<"SQL");
CREATE TABLE t (n int, file text);
CREATE FUNCTION same(text) RETURNS text LANGUAGE sql IMMUTABLE RETURN \$1;
SELECT reclaim.gc_track('c', 't', 'file'), reclaim.gc_track('c', 't', 'same(file)');
INSERT INTO t VALUES (1, 'x');
$ddl
SQL
	like(problem(), qr/$reason/, "after $ddl, it says why");
	like($coordinator->messages('SELECT reclaim.gc_serve(' . arguments('inquire', '0,1,0', 'x') . ')'), qr/55000/, 'answers nothing');
	is($app->messages('INSERT INTO t VALUES (2); UPDATE t SET n = 3; DELETE FROM t'), '', 'and writes go on');
	$app->query(<<'SQL');
DROP TABLE IF EXISTS t, t_old CASCADE;
DROP FUNCTION IF EXISTS same, other;
SELECT reclaim.gc_untrack('c', 't');
SQL
}
is(problem(), '', 'gc_untrack takes the name of a dropped table');

$app->query(q{ALTER TABLE doc ALTER file TYPE varchar(30)});
like($writer->messages(q{INSERT INTO doc VALUES ('dead.png')}), qr/23503/, 'a plan from before ALTER TYPE lets no deleted key in');
is(problem(), '', 'and varchar gives the same keys as text');

$app->query(q{CREATE TABLE t (file text); SELECT reclaim.gc_track('c', 't', 'ARRAY[file, (1 / length(file))::text]')});
losses();
fence('e1');
is($app->messages(q{INSERT INTO t VALUES ('')}) . mark('e1'), 'n', 'a row that fails an expression is written, and stops the mark');
like($coordinator->messages('SELECT reclaim.gc_serve(' . arguments('inquire', '0,1,0', 'x') . ')'),
	qr/22012: cannot read .* from public.t: division by zero/, 'and the look');

# A look gives way to DDL.  This one would take minutes.
$app->query(<<'SQL');
SELECT reclaim.gc_untrack('c', 't');
INSERT INTO t SELECT generate_series(1, 20000);
CREATE FUNCTION slow(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT $1 FROM pg_sleep(0.01)';
SELECT reclaim.gc_track('c', 't', 'slow(file)');
SQL
$coordinator->start('SELECT reclaim.gc_serve(' . arguments('inquire', '0,1,0', 'x') . ')');
wait_for_sql($managed, q{SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'PgSleep'});
$app->query('DROP TABLE t');
like(($coordinator->reply)[1], qr/still looking.*55P03/s, 'a long look sends signs of life, and gives way to DDL');

# Other roles
sql($managed, 'CREATE ROLE regress_web; GRANT regress_web TO app');
$app->query(<<'SQL');
GRANT INSERT ON doc TO regress_web;
CREATE FUNCTION lie(text, text) RETURNS boolean LANGUAGE sql RETURN false;
CREATE OPERATOR = (FUNCTION = lie, LEFTARG = text, RIGHTARG = text);
SQL
$writer = app_session($managed, 'app');
$writer->query('SET ROLE regress_web; SET search_path = public, pg_catalog');
is($writer->messages(q{INSERT INTO doc VALUES ('web')}), '', 'a writer needs no right to the kit');
like($writer->messages(q{INSERT INTO doc VALUES ('dead.png')}), qr/23503/, 'and its search_path changes nothing');
$app->query('GRANT USAGE ON SCHEMA reclaim TO regress_web');
like($writer->messages("SELECT reclaim.$_"), qr/42501/, "it may not call $_") for q{gc_expect('c', '{a}')}, q{gc_watch_1()};

# Upgrading, removing and installing
$app->query(q{CREATE OR REPLACE FUNCTION reclaim.gc_kit_version() RETURNS text RETURN '0.1.9'});
$app->query(q{CREATE OR REPLACE FUNCTION reclaim.gc_watch_1() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'});
install_kit($app);
like($app->messages(q{INSERT INTO doc VALUES ('dead.png')}), qr/23503/, 'an upgrade rewrites the triggers, and keeps the data');
$app->query(q{CREATE OR REPLACE FUNCTION reclaim.gc_kit_version() RETURNS text RETURN '10.0.0'});
like(install_kit($app), qr/0A000: .*newer/, 'an older kit is refused');
install_kit($app, '--uninstall');
is($app->query(q{SELECT count(*), to_regnamespace('reclaim') FROM pg_trigger}), '0|', 'uninstalling leaves nothing');
$app->query('CREATE SCHEMA reclaim CREATE TABLE mine ()');
like(install_kit($app) . install_kit($app, '--uninstall'), qr/42P06: .*42704: /s, 'a schema of the user\'s is left alone');
sql($managed, 'DROP TABLE reclaim.mine; CREATE PUBLICATION everything FOR ALL TABLES', database => 'app');
like(install_kit($app), qr/55000: a publication FOR ALL TABLES/, 'the kit does not stop a subscriber');
$app->query('SET pg_reclaim.allow_publication = on');
like(install_kit($app), qr/is installed/, 'unless it is told to go on');

done_testing();
