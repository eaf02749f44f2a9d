# The update from the last release gives exactly what a new installation has,
# with every rule in mid-flight.  Before it, the application's calls work.
use strict;
use warnings;

use ReclaimTest;
use ReclaimTest::Release;
use ReclaimTest::Whole;
use Test::More;

my $release = ReclaimTest::Release->install;
my $node = start_node('main', settings => { 'pg_reclaim.enabled' => 'off' });
my $whole = ReclaimTest::Whole->new($node);
my $UPDATE = 'ALTER EXTENSION pg_reclaim UPDATE';

# Every member of the extension, with all that an update could get wrong.
sub definitions
{
	my $database = shift;

	return [ split /\n/, sql($node, <<'SQL', database => $database) ];
SELECT replace(concat_ws(' ', pg_describe_object(classid, objid, 0), obj_description(objid),
    (SELECT pg_get_functiondef(oid) || coalesce(proacl::text, '') FROM pg_proc
     WHERE classid = tableoid AND oid = objid),
    (SELECT (evtevent, evtfoid::regproc, evtenabled, evttags) FROM pg_event_trigger
     WHERE classid = tableoid AND oid = objid),
    (SELECT concat_ws(' ', reloptions, relacl, relreplident, relpersistence, pg_get_viewdef(c.oid),
        e.extcondition[array_position(e.extconfig, c.oid)],
        cardinality(array_positions(e.extconfig, c.oid)),
        ARRAY(SELECT (attname, format_type(atttypid, atttypmod), attnotnull, attcollation,
                      pg_get_expr(adbin, adrelid))
              FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
              WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum),
        ARRAY(SELECT (pg_get_triggerdef(oid), tgenabled) FROM pg_trigger WHERE tgrelid = c.oid ORDER BY tgname),
        ARRAY(SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = c.oid ORDER BY 1))
     FROM pg_class c WHERE classid = c.tableoid AND c.oid = objid)), E'\n', ' ')
FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
WHERE extname = 'pg_reclaim' AND deptype = 'e' ORDER BY 1
SQL
}

# Makes a plausible call of every function, reads every view, and takes it all
# back.  Returns each statement's error, or "ok".
sub outcomes
{
	return { map { split /\t/, $_, 2 } split /\n/, sql($node, <<'SQL') };
BEGIN;
SET LOCAL client_min_messages = error;
CREATE FUNCTION pg_temp.outcome(statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE statement;
    RAISE 'ok';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLERRM;
END $$;
SELECT statement || E'\t' || pg_temp.outcome(statement)
FROM (SELECT test.statement(aim) FROM test.aim JOIN test.function f ON f.oid = function WHERE NOT is_procedure
      UNION SELECT format('SELECT v::text FROM %s v', oid::regclass) FROM pg_class
      WHERE relnamespace = 'reclaim'::regnamespace AND relkind = 'v') s (statement);
ROLLBACK;
SQL
}

sql($node, "\\i regress/lib/whole_calls.sql\nSELECT reclaim_forget('empty')");
my $on_old_library = outcomes();
my @worked = grep { $on_old_library->{$_} eq 'ok' } sort keys %$on_old_library;
my $files = $whole->files;
cmp_ok(scalar @worked, '>', 200, 'the calls work on the release');

my $old_session = session($node);
$old_session->query('SELECT FROM reclaim.status');
$release->upgrade_files;

my $SETS_UP = qr/\.(?:reclaim_(?:store_\w+|alter|forget)|(?:journal|wal|topic|bookie|gc|keyspace)_create
  |gc_(?:track|untrack|sweep_orphans|node_\w+)|region_merge|region_merge_range|region_normalize)\(/x;
my $before_update = outcomes();
is_deeply({ map { $_ => $before_update->{$_} }
	  grep { $before_update->{$_} ne 'ok' && !(/$SETS_UP/ && $before_update->{$_} =~ /library is version/) } @worked },
	{}, 'on the new library, only the calls that change the set-up wait for the update');
sql_fails($node, q{SELECT gc_create('new')}, '55000', qr/ALTER EXTENSION pg_reclaim UPDATE/, '... and they say so');
sql($node, 'SELECT journal_reclaim(); CALL reclaim_run()');
is_deeply($whole->files, $files, 'nothing is deleted before the update');

my $pid = $old_session->pid;
sql_fails($node, $UPDATE, '55006', qr/old pg_reclaim library.*\b$pid\b.*reconnect/s,
	'the update is refused while another session has the old library');
like($old_session->messages($UPDATE), qr/older pg_reclaim library.*Reconnect/s, '... and in that session');
$old_session->quit;
wait_for_sql($node, "SELECT NOT EXISTS (SELECT FROM pg_stat_activity WHERE pid = $pid)");

# This writer goes on to a table that the update locks before the one it holds.
my ($writer, $updater) = (session($node), session($node));
$writer->query('BEGIN; LOCK reclaim.gc_queue IN ROW EXCLUSIVE MODE');
sql_fails($node, "SET lock_timeout = '200ms'; $UPDATE", '55P03', qr/could not lock reclaim.gc_queue/,
	'the update gives up on a lock, and names it');
$updater->start($UPDATE);
wait_for_sql($node, q{SELECT count(*) > 0 FROM pg_locks WHERE NOT granted});
$writer->query('SET LOCAL lock_timeout = 900; LOCK reclaim.store IN ROW EXCLUSIVE MODE; COMMIT');
my $said = ($updater->reply)[1];
unlike($said, qr/ERROR|WARNING/, 'the update lets a writer pass, and then goes through');
like($said, qr/reclaim_alter\('collection', 'search', 'true'\)/, 'it says how to turn the search on');
is(sql($node, 'SELECT DISTINCT state FROM reclaim.searches'), 'off', '... which stays off');

sql($node, 'CREATE DATABASE fresh');
sql($node, 'CREATE EXTENSION pg_reclaim', database => 'fresh');
is_deeply(definitions('postgres'), definitions('fresh'), 'it gives what a new installation has');

my $after_update = outcomes();
is_deeply({ map { $_ => $after_update->{$_} } grep { ($after_update->{$_} // 'gone') ne 'ok' } @worked },
	{}, 'every call that worked on the release works after it');
$whole->finish_ok($node, 'the updated database');

done_testing();
