# Random schemas name files in random spellings.  Only some columns are tracked,
# and rows and schema keep changing.  The model is which rows name which file.
use strict;
use warnings;

use List::Util qw(uniq);
use ReclaimTest;
use Test::More;

my $seed = $ENV{PG_RECLAIM_SEED} // 1;
srand $seed;
note "seed $seed";

my $node = start_node('main', settings => { fsync => 'off' });
my $folder = make_store($node, 'files');
my $db = session($node);

sub pick { my @choices = @_; return $choices[ rand @choices ] }
sub literal { my $text = shift; return q{'} . ($text =~ s/'/''/gr) . q{'} }
sub escaped { my $key = shift; return $key =~ s{([^\w./-]|[\x80-\xff])}{sprintf '%%%02X', ord $1}ger }

$db->query(q{SET client_min_messages = error; SELECT gc_create('c', 'files'), reclaim_alter('c', 'search', 'true')});

# How a column names a key: its type, its value, and gc_track()'s arguments
my %FORMS = (
	key => [ 'text', sub { $_ }, q{'COL'} ],
	padded => [ 'char(80)', sub { $_ }, q{'COL::text'} ],
	array => [ 'text[]', sub {qq({"none","$_"})}, q{'COL'} ],
	json => [ 'jsonb', sub {qq({"state": "ok", "file": {"id": "$_"}})}, q{$$COL -> 'file' ->> 'id'$$} ],
	member => [ 'jsonb', sub {qq({"files": {"$_": 1}})} ],
	json_text => [ 'text', sub { '{"src":"' . s{/}{\\/}gr . '"}' } ],
	url => [ 'text', sub { 'https://cdn.example/m/' . escaped($_) . '?v=1' }, q{'COL', urls => '{https://cdn.example/m/}'} ],
	html => [ 'text', sub { '<p>Look: <img src="/m/' . escaped($_) . '"></p>' }, q{'COL', urls => '{/m/}'} ],
	markdown => [ 'varchar(500)', sub { 'See ![it](./' . escaped($_) . ') here.' } ],
	path => [ 'text', sub {"/srv/app/uploads/$_"} ],
	nested => [ 'text', sub { '/resize?u=' . escaped(escaped("https://cdn.example/$_")) =~ s{/}{%2F}gr } ]);

my (%columns, %rows, %all_files);    # "table.column" => form; id => [column, key]
my $counter = 0;

sub new_file
{
	my $n = ++$counter;
	my $key = pick("$n.jpg", "a/$n/original.jpg", "my file $n.pdf", "caf\xc3\xa9_$n.png", "x/it's_$n.gif", "b/R&D-$n.txt");

	write_files($folder, $key);
	return $all_files{$key} = $key;
}

sub track
{
	my $name = shift;
	my ($table, $column) = split /\./, $name;
	my $arguments = $FORMS{ $columns{$name} }[2] or return;

	return $db->query("SELECT gc_track('c', '$table', " . ($arguments =~ s/COL/$column/r) . ')');
}

sub add_column
{
	my $table = shift;
	my ($column, $form) = ('c' . ++$counter, pick(sort keys %FORMS));

	$db->query("CREATE TABLE IF NOT EXISTS $table (id int); ALTER TABLE $table ADD $column $FORMS{$form}[0]");
	$columns{"$table.$column"} = $form;
	return rand() < 0.5 ? track("$table.$column") : undef;
}

sub insert
{
	my $key = shift;
	my $name = pick(sort keys %columns);
	my ($table, $column) = split /\./, $name;
	my ($value) = map { $FORMS{ $columns{$name} }[1]->() } $key;

	$rows{ ++$counter } = [ $name, $key ];
	return $db->query("INSERT INTO $table (id, $column) VALUES ($counter, " . literal($value) . ')');
}

sub named { return uniq sort map { $_->[1] } values %rows }
sub some_table { return pick(sort keys %columns) =~ s/\..*//r }

sub delete_row
{
	my $id = pick(sort keys %rows) // return;

	return $db->query('DELETE FROM ' . ((delete $rows{$id})->[0] =~ s/\..*//r) . " WHERE id = $id");
}

# The rows move to a table that nobody tracks.
sub copy_table
{
	my ($old, $new) = (some_table(), 't' . ++$counter);

	$db->query("CREATE TABLE $new AS TABLE $old; TRUNCATE $old");
	$columns{s/^$old\./$new./r} = $columns{$_} for grep { /^$old\./ } keys %columns;
	$_->[0] =~ s/^$old\./$new./ for values %rows;
	return;
}

sub keys_to_paths
{
	my $name = pick(grep { $columns{$_} eq 'key' } sort keys %columns) // return;
	my ($table, $column) = split /\./, $name;

	$columns{$name} = 'path';
	return $db->query("UPDATE $table SET $column = '/srv/app/uploads/' || $column");
}

# The share of orphans may be over half here, which is not what is tested.
sub sweep
{
	$db->query(q{SELECT gc_expect('c', ARRAY[} . join(',', map { literal($_) } list_files($folder)) . q{]::text[], '0')})
	  if $db->messages(q{SELECT gc_sweep_orphans('c', dry_run => false)}) =~ /over half/;
	return $db->query('CALL reclaim_run()');
}

my @ACTIONS = (
	(sub { insert(new_file()) }) x 10,
	(sub { insert(pick(named()) // new_file()) }) x 5,
	(\&delete_row) x 9,
	\&new_file, \&copy_table, \&keys_to_paths,
	sub { add_column(some_table()) },
	sub { add_column('t' . ++$counter) },
	sub { track(pick(sort keys %columns)) },
	sub { $db->query('CALL reclaim_run()') });

add_column("t$_") for 1 .. 4;
my (@lost, $most_mentioned);
for my $round (1 .. 12)
{
	pick(@ACTIONS)->() for 1 .. 50;
	sweep();

	my %there = map { $_ => 1 } list_files($folder);
	push @lost, grep { !$there{$_} } named();
	$most_mentioned ||= $db->query(q{SELECT sum(objects) > 10 OR NULL FROM reclaim.holds WHERE hold = 'mention'});
}
is_deeply([ uniq @lost ], [], 'no file that a row names is lost');
ok($most_mentioned, '... though many had only a mention');

my $HINTS = q{SELECT DISTINCT hint FROM reclaim_explain('files') WHERE hold = 'mention'};
for (1 .. 3)
{
	$db->query($_) for split /\n/, $db->query($HINTS);
	sweep();
}
is($db->query($HINTS), '', 'the hints leave no mention');
is_deeply([ list_files($folder) ], [ named() ], '... and all the garbage has gone');
cmp_ok(scalar(keys %all_files) - named(), '>', 50, '... of which there was much');

# What is tracked now is collected with no sweep, unless a pattern keeps it.
my %kept = map { $_ => 1 } split /\n/, $db->query('SELECT pattern FROM reclaim.kept');
delete_row() while %rows;
$db->query('CALL reclaim_run()');
is_deeply([ grep { !$kept{$_} } list_files($folder) ], [], 'the sources from the hints work');
$db->quit;

# The net is not a leak: prose, ids and repeated names hold no garbage.
sql($node, 'CREATE DATABASE tidy');
$folder = make_folder();
write_files($folder, map { ("uploads/$_/original.jpg", "uploads/$_/thumb.jpg", "docs/report-$_.pdf", $_ + 1000) } 1 .. 200);
write_files($folder, qw(original.jpg logo index));
sql($node, <<"SQL", database => 'tidy');
CREATE EXTENSION pg_reclaim;
SELECT reclaim_store_create('files', 'directory', '$folder', grace => '0'), gc_create('c', 'files');
SELECT reclaim_alter('c', 'search', 'true');
CREATE TABLE upload (id serial, token uuid DEFAULT gen_random_uuid(), files text[], report text, blob text, note text, meta jsonb);
SELECT gc_track('c', 'upload', source) FROM unnest('{files,report,blob}'::text[]) source;
INSERT INTO upload (files, report, blob, note, meta)
SELECT ARRAY['uploads/' || n || '/original.jpg', 'uploads/' || n || '/thumb.jpg'], 'docs/report-' || n || '.pdf', n + 1000,
       format('Order %s has the logo on its index page. See <a href="/uploads/">uploads</a>, docs, or report-%s.', n + 1000, n),
       jsonb_build_object('width', 1200 - n, 'kind', 'uploads', 'type', 'image/jpeg', 'path', 'uploads/' || n || '/original.jpg')
FROM generate_series(1, 200) n;
CREATE TABLE visit AS SELECT n, (n * 7)::text AS amount, '/orders/' || n * 13 AS path FROM generate_series(1, 2000) n;
INSERT INTO upload (files) VALUES ('{original.jpg,logo,index}');
DELETE FROM upload WHERE id % 2 = 1;
CALL reclaim_run();
SQL
is(sql($node, 'SELECT hold, holder, objects FROM reclaim.holds', database => 'tidy'), '', 'no garbage is held');
is(scalar list_files($folder), 400, '... and it has all gone');

done_testing();
