# A copy by pg_dump or TEMPLATE deletes nothing until it is adopted, and then
# the original stops.
use strict;
use warnings;

use PostgreSQL::Test::Utils qw(run_log slurp_file);
use ReclaimTest;
use ReclaimTest::Garbage;
use Test::More;

my %quiet = (settings => { 'pg_reclaim.enabled' => 'off' });
my $node = start_node('main', %quiet, extension => 0);
my $elsewhere = start_node('elsewhere', %quiet, extension => 0);
my $ADOPT = q{SELECT reclaim_store_adopt('files')};
my $FORCE = q{SELECT reclaim_store_adopt('files', force => true)};

# A database with one file that is condemned, and one that is not yet judged.
sub make_original
{
	my @in = (database => shift);

	sql($node, "CREATE DATABASE $in[1]");
	sql($node, 'CREATE EXTENSION pg_reclaim', @in);
	my $folder = make_journal($node, 'files', @in);
	make_garbage($node, 'files', $folder, ['condemned'], @in);
	sql($node, 'SELECT journal_reclaim()', @in);
	make_garbage($node, 'files', $folder, ['garbage'], @in);
	return $folder;
}

sub restore
{
	my ($original, $target, $copy) = @_;
	my $dump = make_folder() . '/dump';

	sql($target, "CREATE DATABASE $copy");
	run_log([ 'pg_dump', '-Fc', '-f', $dump, $node->connstr($original) ])
	  && run_log([ 'pg_restore', '-e', '-d', $target->connstr($copy), $dump ])
	  || die 'could not dump and restore';
	return;
}

my %copy_by = (
	dump => sub { restore($_[0], $node, $_[1]) },
	template => sub { sql($node, "CREATE DATABASE $_[1] TEMPLATE $_[0]") });

for my $way (sort keys %copy_by)
{
	my @original = (database => "${way}_original");
	my @copy = (database => "${way}_copy");
	my $folder = make_original($original[1]);
	my $marker = slurp_file("$folder/.pg_reclaim");

	$copy_by{$way}->($original[1], $copy[1]);
	is(run_now($node, @copy), '0|0|0', "a copy by $way deletes nothing");
	is(sql($node, 'SELECT count(*) FROM journal_reclaim()', @copy), 0, '... condemns nothing');
	is( sql($node, q{SELECT DISTINCT hold, holder FROM reclaim_explain('files')}, @copy),
		'suspended|copy', '... and says why');
	sql_fails($node, $ADOPT, '55006', qr/still looks active.*on this machine/s,
		'... is not adopted while the original is there', @copy);

	sql($node, "BEGIN; $FORCE; ROLLBACK", @copy);
	sql($node, "BEGIN; SAVEPOINT s; $FORCE; ROLLBACK TO s; COMMIT", @copy);
	sql_fails($node, "BEGIN; $FORCE; PREPARE TRANSACTION 'a'",
		'0A000', qr/cannot PREPARE/, '... cannot prepare an adoption', @copy);
	sql($node,
		q{BEGIN; SELECT reclaim_forget('files_journal'), reclaim_forget('files'); ROLLBACK},
		@copy);
	is(slurp_file("$folder/.pg_reclaim"), $marker, '... and a rollback leaves the marker alone');

	sql($node, $FORCE, @copy);
	is(run_now($node, @original), '0|0|1', 'once the copy is adopted, the original stops');
	like(sql($node, 'SELECT last_error FROM reclaim.status', @original),
		qr/has adopted the store/, '... and says why');
	is(sql($node, 'SELECT DISTINCT state FROM reclaim.objects', @original),
		'condemned', '... with its objects still within recall');
	is(run_now($node, @copy), '2|20|0', '... and the copy deletes');

	sql_fails($node, $ADOPT, '55006', qr/still looks active/,
		'the original cannot simply take it back', @original);
	sql($node, "DROP DATABASE $copy[1]");
	sql($node, $ADOPT, @original);
	is(run_now($node, @original), '2|0|0', '... until the copy is dropped');
}

# A copy with files of its own leaves the original in peace.
my $folder = make_original('production');
my $own = make_folder();
my @staging = (database => 'staging');
restore('production', $node, 'staging');
write_files($own, qw(condemned garbage));
sql_fails($node, "SELECT reclaim_store_adopt('files', location => '$own')",
	'55000', qr/has no marker/, 'a place without the marker needs force', @staging);
sql_fails($node, sprintf(q{SELECT reclaim_store_adopt('files', true, '%s')}, $node->data_dir),
	'22023', qr/overlaps the data directory/, 'the location is checked again', @staging);
my $other = make_store($node, 'other', @staging);
mkdir "$other/inner" or die "mkdir: $!";
sql_fails($node, "SELECT reclaim_store_adopt('files', true, '$other/inner')",
	'55006', qr/overlap another store/, '... and so are overlaps', @staging);
my $foreign = make_store($node, 'foreign', database => 'production');
sql_fails($node, "SELECT reclaim_store_adopt('files', true, '$foreign')",
	'55006', qr/belongs to another store/, "force does not take another store's place", @staging);
sql($node, "SELECT reclaim_store_adopt('files', true, '$own')", @staging);
is(run_now($node, @staging), '2|20|0', 'a copy can be moved to its own files');
is(scalar list_files($folder), 2, "... and leaves the original's");

# In another cluster, the stored xids are far in the future.
my @production = (database => 'production');
sql($node, 'DO $$ BEGIN FOR i IN 1..3000 LOOP PERFORM txid_current(); COMMIT; END LOOP; END $$');
sql($node, 'SELECT journal_reclaim()', @production);
restore('production', $elsewhere, 'production');
is(run_now($elsewhere, @production), '0|0|0', 'a restore in another cluster deletes nothing');
sql_fails($elsewhere, $ADOPT, '55006', qr/still looks active/,
	'... and sees that the first is running', @production);
$node->stop;
sql($elsewhere, $ADOPT, @production);
is(run_now($elsewhere, @production), '2|20|0', '... and once adopted, does not wait for its xids');

done_testing();
