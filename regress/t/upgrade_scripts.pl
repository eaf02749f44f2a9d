# Every version in sql/released must upgrade to exactly what a new installation
# has, with its data.  docs/contributing.md says how to add one.  A made-up
# version keeps the harness itself honest.
use strict;
use warnings;

use File::Copy qw(copy);
use PostgreSQL::Test::Utils qw(append_to_file run_command slurp_file);
use ReclaimTest;
use Test::More;

my $scripts = (run_command([qw(pg_config --sharedir)]))[0] . '/extension';
plan skip_all => 'not applicable: needs a private installation' unless -w $scripts;

my $node = start_node('main', settings => { 'pg_reclaim.enabled' => 'off' });
my $current = sql($node, q{SELECT extversion FROM pg_extension WHERE extname = 'pg_reclaim'});

# Every member of the extension, with all that an upgrade could get wrong.
sub definitions
{
	my $database = shift;

	return [ split /\n/, sql($node, <<'SQL', database => $database) ];
SELECT replace(concat_ws(' ', pg_describe_object(classid, objid, 0), obj_description(objid),
    (SELECT pg_get_functiondef(oid) || coalesce(proacl::text, '') FROM pg_proc
     WHERE classid = tableoid AND oid = objid),
    (SELECT concat_ws(' ', reloptions, relacl, relreplident, pg_get_viewdef(c.oid),
        c.oid = ANY (e.extconfig),
        ARRAY(SELECT (attname, format_type(atttypid, atttypmod), attnotnull, attcollation,
                      pg_get_expr(adbin, adrelid))
              FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
              WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum),
        ARRAY(SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = c.oid ORDER BY 1))
     FROM pg_class c WHERE classid = c.tableoid AND c.oid = objid)), E'\n', ' ')
FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
WHERE extname = 'pg_reclaim' AND deptype = 'e' ORDER BY 1
SQL
}

# Returns a database that has this version, with the data of a dump.
sub install
{
	my ($version, $data) = @_;
	my $database = 'v' . $version =~ s/\W/_/gr;

	sql($node, "CREATE DATABASE $database");
	sql($node, "CREATE EXTENSION pg_reclaim VERSION '$version';\n$data", database => $database);
	return $database;
}

sub check_upgrade
{
	my ($version, $data) = @_;
	my %in = (database => install($version, $data));
	my $count = 'SELECT count(*) FROM reclaim.object';
	my $objects = sql($node, $count, %in);

	sql_fails($node, 'SELECT journal_reclaim()', '55000', qr/ALTER EXTENSION pg_reclaim UPDATE/,
		"the library refuses the tables of $version", %in);
	sql($node, 'ALTER EXTENSION pg_reclaim UPDATE', %in);
	is_deeply(definitions($in{database}), definitions('postgres'), "$version upgrades to $current");
	cmp_ok($objects, '>', 0, "$version has data");
	is(sql($node, <<'SQL', %in), $objects, "every object of $version is there, and can be judged");
SELECT count(*) FROM reclaim.objects o
WHERE EXISTS (SELECT FROM reclaim_explain(o.store, o.key) WHERE hold <> 'error')
SQL
	return;
}

for my $script (glob 'sql/released/pg_reclaim--*.sql')
{
	my ($version) = $script =~ /--(.*)\.sql$/;

	copy($script, $scripts) or die "cannot copy $script: $!";
	check_upgrade($version, slurp_file("sql/released/data--$version.sql"));
}

make_store($node, 'files');
sql($node, q{SELECT journal_create('j', 'files'); SELECT journal_add('j', '1.log', 1)});
my ($data) = run_command([ qw(pg_dump --data-only), $node->connstr('postgres') ]);
my $older = slurp_file("$scripts/pg_reclaim--$current.sql") . 'DROP INDEX reclaim.dataset_by_kind;';

append_to_file("$scripts/pg_reclaim--$_.sql", $older) for qw(good bad);
append_to_file("$scripts/pg_reclaim--good--$current.sql",
	'CREATE INDEX dataset_by_kind ON reclaim.dataset (kind);');
append_to_file("$scripts/pg_reclaim--bad--$current.sql", '');
check_upgrade('good', $data);

my $bad = install('bad', '');
sql($node, 'ALTER EXTENSION pg_reclaim UPDATE', database => $bad);
ok(!eq_array(definitions($bad), definitions('postgres')), 'an incomplete upgrade script is noticed');

unlink glob "$scripts/pg_reclaim--{good,bad}*.sql";
done_testing();
