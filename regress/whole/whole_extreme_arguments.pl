# NULL and extreme values in every argument of every function in the catalog:
# nothing crashes, hangs or raises an internal error, and what is accepted
# leaves its dataset in working order.
use strict;
use warnings;

use List::Util qw(shuffle);
use ReclaimTest;
use ReclaimTest::Whole;
use Test::More;

# One call of sql() runs thousands of statements, each with a limit of its own.
local $PostgreSQL::Test::Utils::timeout_default = 400;

my $node = start_node('main',
	settings => { 'pg_reclaim.enabled' => 'off', log_statement => 'none', jit => 'off' });
my $whole = ReclaimTest::Whole->new($node);
sql($node, "\\i regress/lib/whole_calls.sql\n\\i regress/lib/whole_extremes.sql");

# Runs the statement that each row of a query gives, with its aftermath, and
# returns lines of "outcome <- statement".  A crash or a hang ends the test, and
# the server's log has the statement.
sub outcomes
{
	my $query = shift;

	return split /\n/, sql($node, <<"SQL");
SET client_min_messages = error;
SET statement_timeout = '60s';
SELECT format('SELECT test.try(%L, %L) || %L', statement, aftermath,
              ' <- ' || translate(statement, E'\\n', ' '))
FROM ($query) q (statement, aftermath) \\gexec
SQL
}

my @accepted;

sub all_fine_ok
{
	my ($name, @outcomes) = @_;
	my @bad = grep { /^(?:then|XX|53200|54001)/ && !/^then.* <- SELECT public.reclaim_forget/ } @outcomes;

	push @accepted, map { /^ok <- (.*)/ } @outcomes;
	note scalar(@outcomes) . ' calls, of which ' . grep({ /^ok/ } @outcomes) . ' were accepted';
	return ok(@outcomes && !@bad, $name) || diag join "\n", @bad;
}

sql($node, <<'SQL');
CREATE TABLE test.aftermaths AS
SELECT DISTINCT ON (dataset) dataset, test.aftermath(aim) FROM (SELECT DISTINCT ON (dataset) aim, dataset FROM test.aim aim) a;
CREATE TABLE test.usual_call AS
SELECT aim, f.*, test.statement(aim), coalesce(aftermath, '') AS aftermath, false AS works
FROM test.aim aim JOIN test.function f ON f.oid = aim.function LEFT JOIN test.aftermaths USING (dataset);
SET client_min_messages = error;
SELECT format('UPDATE test.usual_call SET works = test.try(statement) = %L WHERE statement = %L', 'ok', statement)
FROM test.usual_call WHERE NOT is_procedure \gexec
SQL
all_fine_ok('the usual calls',
	outcomes('SELECT statement, aftermath FROM test.usual_call WHERE NOT is_procedure'));

my ($functions, @refused) = split /\n/, sql($node, <<'SQL');
SELECT count(*) FROM test.function;
SELECT name FROM test.usual_call WHERE NOT is_procedure GROUP BY oid, name HAVING NOT bool_or(works);
SQL
note "no usual call gets through @refused";
cmp_ok(scalar @refused, '<', $functions / 4, 'most of them get past the checks of their arguments');

# The first argument's odd values need only one target.
all_fine_ok('extreme arguments', outcomes(<<'SQL'));
SELECT DISTINCT ON (1) test.statement(aim, a.place, e.value),
       CASE WHEN a.place = (aim).place THEN '' ELSE aftermath END
FROM (SELECT *, row_number() OVER (PARTITION BY oid ORDER BY works DESC, statement) AS rank
      FROM test.usual_call WHERE NOT is_procedure) c
JOIN test.argument a ON a.function = c.oid
JOIN test.extreme e ON e.type = a.type::text
WHERE rank = 1 OR works AND rank <= 2 AND a.place <> (aim).place
SQL

all_fine_ok('extreme settings', outcomes(<<'SQL'));
SELECT format('SELECT reclaim_alter(%L, %L, %s)', name, setting, value), coalesce(aftermath, '')
FROM (SELECT DISTINCT ON (kind, store_id) name FROM reclaim.dataset
      UNION SELECT min(name) FROM reclaim.store GROUP BY kind) subject
LEFT JOIN test.aftermaths ON dataset = name,
test.settings(name) setting,
unnest(ARRAY['NULL', $$''$$, $$'0'$$, $$'-1'$$, $$'9223372036854775807'$$, $$'NaN'$$, $$'290000 years'$$,
             $$'99 years'$$, $$'8000 PB'$$, $$'''"%s%n'$$]) value
SQL

# A procedure commits, so it cannot be undone.  Those with a usual target would
# see the merges through.
my (undef, undef, $errors) = $node->psql('postgres', <<'SQL', on_error_stop => 0);
\set VERBOSITY sqlstate
SET statement_timeout = '60s';
SET client_min_messages = error;
SELECT DISTINCT test.statement(aim, a.place, e.value)
FROM (SELECT DISTINCT ON (oid) * FROM test.usual_call WHERE is_procedure ORDER BY oid, statement) c
JOIN test.argument a ON a.function = c.oid
JOIN test.extreme e ON e.type = a.type::text \gexec
\warn the end
SQL
like($errors, qr/ERROR.*the end\z/s, 'procedures refuse some extreme arguments');
unlike($errors, qr/XX0|57014|connection/, '... and come to no harm');
is_deeply(
	[ grep { /kept|open|pinned/ } @{ $whole->files->{files} } ],
	[qw(bookie/kept journal/kept journal/pinned topic/open wal/kept wal/open)],
	'the needed files are still there');

# Now what was accepted alone is kept, in any order, with passes in between.
srand($ENV{PG_RECLAIM_SEED} // 1);
my @kept = shuffle grep { !/reclaim_(?:forget|suspend|verify|explain|map)|^SELECT reclaim\./ } sort @accepted;
my $views = sql($node, <<'SQL');
SELECT format('SELECT test.try(%L);', 'SELECT count(t::text) FROM reclaim.' || table_name || ' t')
FROM information_schema.table_privileges WHERE table_schema = 'reclaim' AND grantee = 'PUBLIC'
SQL
my $script = "\\set VERBOSITY verbose\nSET statement_timeout = '60s';\n";
$script .= join(";\n", splice(@kept, 0, 400), 'CALL reclaim_run()', "\\o\n$views\n\\o /dev/null\n") while @kept;

(undef, my $reads, $errors) = $node->psql('postgres', "\\o /dev/null\n$script", on_error_stop => 0);
is_deeply([ $errors =~ /(.*(?:XX00\d:|57014:|connection to server).*)/g ], [], 'together they do no harm either');
like($reads, qr/\A(?:ok\n)+ok\z/, '... and every view can be read');
is(sql($node, <<'SQL'), '', '... and no rule fails');
SELECT dataset, last_error FROM reclaim.datasets WHERE last_error !~ 'no backup has left a label';
SELECT store, key, problem FROM reclaim.stores, reclaim_verify(store)
WHERE kind <> 'external' AND problem !~ '^(missing|orphan|not a valid (key|prefix))'
SQL

done_testing();
