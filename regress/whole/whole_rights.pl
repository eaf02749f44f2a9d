# Role by role, on every function and view in the catalog: nobody sees or
# changes what another owns, and nobody gains rights through us.
use strict;
use warnings;

use ReclaimTest;
use ReclaimTest::Garage;
use ReclaimTest::Whole;
use Test::More;

need_program('garage');
my $s3 = ReclaimTest::Garage->start;
my $node = start_node('main',
	settings => { 'pg_reclaim.enabled' => 'off', log_statement => 'none', jit => 'off' });
my $whole = ReclaimTest::Whole->new($node, $s3);
my $files = $whole->files;

sql($node, "\\i regress/lib/whole_calls.sql\n\\i regress/lib/whole_rights.sql");
sql($node, <<'SQL');
CREATE TABLE test.call AS
SELECT f.*, test.statement(aim), target FROM test.aim aim JOIN test.function f ON f.oid = aim.function;
SQL

sub as
{
	my ($role, $sql) = @_;
	return sql($node, "SET client_min_messages = error; SET ROLE regress_$role;\n$sql");
}

# Maps each statement that a query gives to what a function of "test" says of it.
sub each_statement
{
	my ($role, $function, $query) = @_;

	return map { /(.*)\|(.*)/ } split /\n/, as($role, <<"SQL");
SELECT format('SELECT %L, test.$function(%1\$L)', statement) FROM ($query) q (statement) \\gexec
SQL
}

sub none_ok
{
	my ($name, $effects, $is_wrong) = @_;
	my @wrong = grep { $is_wrong->($_, $effects->{$_}) } sort keys %$effects;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return ok(%$effects && !@wrong, $name) || diag map { "$effects->{$_} <- $_\n" } @wrong;
}

is(sql($node, <<'SQL'), '', 'every function and view has a comment, and no function is a security definer');
SELECT oid::regprocedure FROM test.function JOIN pg_proc USING (oid)
WHERE obj_description(oid, 'pg_proc') IS NULL OR prosecdef;
SELECT name FROM test.relation WHERE relkind = 'v' AND obj_description(name, 'pg_class') IS NULL;
SQL
is(sql($node, <<'SQL'), '', 'grants are to read a barrier or to dump, and no setting is anybody\'s');
SELECT name FROM test.relation JOIN pg_class ON oid = name, aclexplode(relacl) a
WHERE a.grantee <> relowner AND (a.privilege_type <> 'SELECT'
      OR is_barrier IS NOT TRUE AND a.grantee <> 'pg_database_owner'::regrole);
LOAD 'pg_reclaim';
SELECT name FROM pg_settings WHERE name LIKE 'pg\_reclaim.%' AND context = 'user';
SQL

my $VIEWS = q{SELECT 'TABLE ' || name FROM test.relation WHERE is_barrier};
my $AIMED = 'SELECT statement FROM test.call WHERE target IS NOT NULL AND NOT is_procedure';
my $PROCEDURES =
  q{SELECT statement FROM test.call WHERE target IS NOT NULL AND is_procedure AND schema::text <> 'reclaim'};
my %views = each_statement('owner', 'effects', $VIEWS);
my %calls = each_statement('member', 'effects', $AIMED);

cmp_ok(scalar(grep { /sees/ } values %views), '>', 0.8 * keys %views, 'the owner has rows in most views');
none_ok('a member of the owner is refused nothing, but to set up where the server goes',
	\%calls, sub { $_[1] eq '42501' && $_[0] !~ /adopt.*'(?:files|archive|uploads|bucket)'/ });
none_ok('pg_monitor reads the views as the owner does',
	{ each_statement('monitor', 'effects', $VIEWS) }, sub { $_[1] ne $views{ $_[0] } });
none_ok('... but no password', { each_statement('monitor', 'effects', <<'SQL') }, sub { $_[1] =~ /sees|^\d/ });
SELECT format('SELECT 1 FROM %s v WHERE v::text ~ %L', name, 'sesame|' || encode('sesame', 'hex'))
FROM test.relation WHERE is_barrier
SQL

# A function that the owner gets through must refuse the others, unless a view
# stands on it.  Whoever inserts into a topic's table calls refuses_id().
my $digest = sql($node, 'SELECT test.digest()');
for my $role (qw(stranger file_writer monitor))
{
	my $allowed = $role eq 'monitor' ? qr/^(?:sees)? ?(?:locks)?$/ : qr/^$/;

	none_ok(
		"a $role gets nothing out of any function",
		{ each_statement($role, 'effects', $AIMED) },
		sub {
			my ($call, $effects) = @_;

			return $effects =~ /writes/ if $call =~ /refuses_id/;
			return 0 if $call =~ /^SELECT reclaim\./ && $effects =~ $allowed;
			return $effects !~ ($calls{$call} =~ /^\d/ ? qr/^\d/ : qr/^42501$/);
		});
	none_ok('... or view', { each_statement($role, 'effects', $VIEWS) }, sub { $_[1] ne '' })
	  if $role ne 'monitor';

	my (undef, $count, $errors) = $node->psql('postgres', <<"SQL", on_error_stop => 0);
\\set VERBOSITY sqlstate
SET ROLE regress_$role;
SELECT count(*) FROM ($PROCEDURES) p;
$PROCEDURES \\gexec
SQL
	is(scalar(() = $errors =~ /ERROR:  42501/g), $count, '... or procedure');
	is(as($role, <<'SQL'), '', '... and reclaims nothing by naming nothing');
SELECT format('%s %s.%I()', CASE WHEN is_procedure THEN 'CALL' ELSE 'SELECT' END, schema, name)
FROM test.function f
WHERE (SELECT bool_and(has_default) FROM test.argument WHERE function = f.oid) \gexec
SQL
}

# Anybody can read how our triggers are defined, and make one just like it.
my %forged = each_statement('stranger', 'try', <<'SQL');
SELECT format('CREATE TABLE mine.forged AS TABLE test.sample_%s; %s; INSERT INTO mine.forged TABLE mine.forged;'
              ' DELETE FROM mine.forged; TRUNCATE mine.forged; SELECT 1 / (test.digest() = %L)::int',
              tgrelid, replace(pg_get_triggerdef(oid), ' ON ' || tgrelid::regclass || ' ', ' ON mine.forged '),
              test.digest())
FROM pg_trigger WHERE tgfoid IN (SELECT oid FROM test.function)
SQL
none_ok('a forged trigger changes nothing of ours', \%forged, sub { $_[1] =~ /^(?:22012|42[P67]|XX)/ });
is(sql($node, 'SELECT test.digest()'), $digest, 'none of this has changed a row');

my ($folder, $location) = (make_folder(), 's3://bucket/other/');
my $create_s3 = $s3->store_sql('new', $location);
my $endpoint = $s3->endpoint;
as('owner', 'CREATE TABLE app.listing (key text, bytes bigint, modified timestamptz)');
as('stranger', q{SELECT reclaim_store_create('own', 'external'), gc_create('own_share')});
for my $attempt (
	[ stranger => "SELECT reclaim_store_create('new', 'directory', '$folder')" ],
	[ stranger => $create_s3 ],
	[ stranger => q{SELECT reclaim_store_create('new', 'external', owner => 'regress_owner')} ],
	[ stranger => q{SELECT reclaim_alter('own', 'owner', 'regress_owner')} ],
	[ stranger => q{SELECT reclaim_alter('own_share', 'owner', 'regress_owner')} ],
	[ stranger => q{SELECT reclaim_store_create('new', 'partitions', 'app.event')} ],
	[ stranger => q{SELECT gc_track('own_share', 'app.photo', 'file')} ],
	[ stranger => q{SELECT keyspace_create('new', 'own', wal => 'wal')} ],
	[ stranger => q{SELECT reclaim_verify('own', listing => 'app.listing')} ],
	[ owner => "SELECT reclaim_store_adopt('files', true, '$folder')" ],
	[ owner => "SELECT reclaim_store_adopt('bucket', true, '$location')" ],
	[ owner => "SELECT reclaim_alter('bucket', 'endpoint', '$endpoint')" ],
	[ owner => q{SELECT reclaim_alter('bucket', 'profile', 'other')} ])
{
	my ($role, $statement) = @$attempt;

	like(as($role, "SELECT test.try(\$\$$statement\$\$)"), qr/^42501/,
		"the $role may not " . substr $statement, 0, 60);
}

my %trapped = each_statement('member', 'try',
	"SELECT 'SET LOCAL search_path = trap, pg_catalog; ' || s FROM ($AIMED UNION ALL $VIEWS) q (s)");
none_ok("no function or view looks in the caller's search_path", \%trapped, sub { $_[1] =~ /trapped/ });
is(sql($node, 'SELECT last_value FROM trap.sprung'), 0, '... not even where it catches errors');
is_deeply($whole->files, $files, 'every file is still there');

# The owner plants code wherever we might run it, and a superuser drives.
as('owner', <<'SQL');
SELECT region_merge_rollback(2);
CALL reclaim_run('readings');
CREATE OR REPLACE FUNCTION app.hook(event text, merge bigint) RETURNS void
LANGUAGE plpgsql AS $$ BEGIN PERFORM app.tell('hook'); END $$;
CREATE INDEX ON app.reading (app.spy('index', id));
SELECT gc_track('collection', 'app.photo', $$app.spy('source', file)$$);
SELECT reclaim_alter('collection', 'parent_key', $$nullif(app.spy('parent_key', key), key)$$);
SELECT region_merge('keyspace', 'a', 'b'), region_merge('ranges', 'app.a', 'app.b');
SQL
my $superuser = session($node);
my %spies = map { $_ => 1 } $superuser->messages(<<'SQL') =~ /(?:spy in|ERROR:) (.*)/g;
INSERT INTO app.photo VALUES (9, 'kept');
DELETE FROM app.photo WHERE id = 9;
SET search_path = trap, pg_catalog;
SELECT public.gc_sweep_orphans('collection'), public.reclaim_explain('uploads');
CALL public.reclaim_run();
TABLE reclaim.holds
SQL
$superuser->quit;
is( join("\n", sort keys %spies),
	join("\n", map { "$_ as regress_owner is confined" } qw(hook index parent_key source)),
	"the owner's code runs as the owner, and cannot get out of that");
is(sql($node, q{SELECT outcome, waiting_for, error FROM reclaim.merges WHERE merge > 2}),
	"merged||\nmerged||", '... which does not stop the merges');
is(sql($node, 'SELECT last_value FROM trap.sprung'), 0, "... and a pass ignores the superuser's search_path");

as('owner', q{SELECT reclaim_forget('documents'), reclaim_forget('blobs')});
as('stranger', <<'SQL');
SELECT reclaim_store_create('blobs', 'large_object', grace => '0'), gc_create('documents', 'blobs');
CREATE TABLE mine.document (body oid);
SELECT gc_track('documents', 'mine.document', 'body');
INSERT INTO mine.document VALUES (900003), (lo_create(900004));
DELETE FROM mine.document;
SELECT gc_sweep_orphans('documents', false, true);
SQL
sql($node, q{CALL reclaim_run('blobs')});
is(sql($node, 'SELECT oid FROM pg_largeobject_metadata WHERE oid > 900001 ORDER BY 1'),
	"900002\n900003", "a stranger's collection deletes only the stranger's large objects");

done_testing();
