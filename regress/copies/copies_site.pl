# Servers at one path and inode, bindings of 0.1.0, and dropped databases.
use strict;
use warnings;

use File::Path qw(remove_tree);
use PostgreSQL::Test::Utils qw(append_to_file run_log slurp_file);
use ReclaimTest;
use ReclaimTest::Faults;
use ReclaimTest::Garbage;
use ReclaimTest::Nodes qw(share_sql server_sql);
use Test::More;

load_faults();
my %quiet = (settings => { 'pg_reclaim.enabled' => 'off' });
my $node = start_node('main', %quiet, init => { allows_streaming => 1 });
my $hub = start_node('hub', %quiet);
my $folder = make_journal($node, 'files');
my $nas = make_folder();
my @agent = ('pg_reclaim_agent', '-d', $node->connstr('postgres'), 'nas', $nas);
my $NODE_STATE = q{SELECT coalesce(error, 'up') FROM reclaim.nodes};

sql($node, share_sql() . q{SELECT reclaim_store_create('nas', 'external', grace => '0'), journal_create('nas_journal', 'nas')});
run_log([ @agent, '--init' ]) or die 'the agent failed';
make_store($hub, 'shared');
sql($hub, share_sql('shared') . server_sql('main', $node) . q{SELECT gc_node_add('c', 'main')});

sub new_database
{
	my @in = (database => shift);

	sql($node, "CREATE DATABASE $in[1]");
	sql($node, 'CREATE EXTENSION pg_reclaim', @in);
	return @in;
}

sub create_sql { return "SELECT reclaim_store_create('test', 'directory', '$_[0]', grace => '0')" }

sub remove_birth
{
	my $marker = shift() . '/.pg_reclaim';
	my $text = slurp_file($marker);

	$text =~ s/ birth \S+// or die 'the marker has no birth';
	unlink $marker;
	return append_to_file($marker, $text);
}

# A test suite's database
my $place = make_store($node, 'test', new_database('run1'));
my @run = new_database('run2');
write_files($place, 'left');
sql_fails($node, create_sql($place), '55006', qr/belongs to another store/, 'a database that exists keeps its folder', @run);
sql($node, 'CREATE DATABASE restored TEMPLATE run1; DROP DATABASE run1');
sql_fails($hub, create_sql($place), '55006', qr/belongs to another store/, 'another cluster cannot know that it was dropped');
like(session($node, @run)->messages(create_sql($place)), qr/WARNING: .*was dropped.*restored copy/s,
	'its own cluster takes the folder over, with a warning');
sql($node, q{SELECT journal_create('test_journal', 'test')}, @run);
make_garbage($node, 'test', $place, ['1'], @run);
is(run_now($node, @run), '1|10|0', '... and deletes');
is_deeply([ list_files($place) ], ['left'], '... only its own');
sql($node, q{SELECT reclaim_forget('test_journal'); SELECT reclaim_forget('test')}, @run);
sql($node, q{SELECT reclaim_store_adopt('test', force => true)}, database => 'restored');
is(sql($node, 'SELECT suspension FROM reclaim.status', database => 'restored'), '', "the warning's hint gives it back");
sql($node, 'DROP DATABASE restored');
mkdir "$place/inner" or die "mkdir: $!";
like(session($node, @run)->messages(create_sql("$place/inner")), qr/WARNING: .*was dropped/,
	'a marker above is removed in the same way');
my $old_place = make_store($node, 'test', new_database('old'));
remove_birth($old_place);
sql($node, 'DROP DATABASE old');
sql_fails($node, create_sql($old_place), '55006', qr/belongs to another store/, 'a marker of 0.1.0 proves too little');

# As 0.1.0 left them
sql($node, "UPDATE reclaim.$_ SET site = regexp_replace(site, ' birth \\S+', '')") for qw(store gc_member);
remove_birth($_) for $folder, $nas;
is(sql($node, 'SELECT count(suspension) FROM reclaim.status'), 0, 'a store that 0.1.0 bound is the original');
make_garbage($node, 'files', $folder, ['1']);
make_garbage($node, 'nas', $nas, ['1']);
is(run_now($node), '1|10|0', '... and deletes');
run_log([ @agent, '--once' ]);
is(scalar list_files($nas), 0, '... as does its agent');
run_now($hub);
is(sql($hub, $NODE_STATE), 'up', '... and such a node answers');

$node->stop;
run_log([ 'chmod', '-R', 'u+r', $node->data_dir ]) or die 'chmod failed';
{
	local $ENV{PG_RECLAIM_REMOUNTED} = 1;
	$node->start;
}
make_garbage($node, 'files', $folder, ['2']);
is(run_now($node), '1|10|0', 'a volume that is mounted again is the original');
is(sql($hub, $NODE_STATE), 'up', '... for a node too');

# The directory stays, as a volume's root does, and gets a backup's files.
make_garbage($node, 'files', $folder, ['3']);
$node->backup('twin');
$node->stop;
remove_tree($node->data_dir, { keep_root => 1 });
run_log([ 'cp', '-Rp', $node->backup_dir . '/twin/.', $node->data_dir ]) or die 'cp failed';
$node->start;
is(run_now($node), '0|0|0', 'a base backup at the same path and inode deletes nothing');
like(sql($node, q{SELECT suspension FROM reclaim.status WHERE store = 'files'}), qr/clone/, '... and says why');
like(sql($hub, $NODE_STATE), qr/clone of the node/, '... and cannot answer for a node');
sql($node, 'DROP DATABASE run2');
sql_fails($node, create_sql("$place/inner"), '55006', qr/belongs to another store/,
	'... or take over from a database that only it has dropped');
sql($node, q{SELECT reclaim_store_adopt('files', force => true)});
is(run_now($node), '1|10|0', '... but can be adopted');

done_testing();
