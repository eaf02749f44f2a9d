# The marker's counter costs a full volume and an idle worker nothing, and a
# lost marker can be mended.
use strict;
use warnings;

use PostgreSQL::Test::Utils qw(append_to_file run_log slurp_file);
use ReclaimTest;
use ReclaimTest::Faults;
use ReclaimTest::Garbage;
use Test::More;

my $site = make_folder() . '/site';
append_to_file($site, 'production');
load_faults();
my $node = start_node(
	'main',
	preload => 1,
	settings => {
		autovacuum => 'off',
		'pg_reclaim.enabled' => 'off',
		'pg_reclaim.naptime' => '20ms',
		'pg_reclaim.site_file' => $site });
my $folder = make_journal($node, 'files');
my $ADOPT = q{SELECT reclaim_store_adopt('files')};
my $FORCE = q{SELECT reclaim_store_adopt('files', force => true)};
my $files = 0;

sub counter { return (slurp_file("$folder/.pg_reclaim") =~ /^counter: (\d+)$/m)[0] }

sub purge_one
{
	make_garbage($node, 'files', $folder, [ ++$files ]);
	return run_now($node);
}

purge_one();
is(counter(), 1, 'a purge advances the marker');
for my $call (qw(create write))
{
	set_faults([ $call => 'ENOSPC', $folder ]);
	is(purge_one(), '1|10|0', "a purge goes on when $call finds the volume full");
}
is(counter(), 1, '... and leaves the marker behind');
set_faults();
is(purge_one(), '1|10|0', 'a marker that is behind is still ours');
is(counter(), 4, '... and catches up');

my $marker = slurp_file("$folder/.pg_reclaim");
like(session($node)->messages($ADOPT), qr/belongs to this database already/,
	'there is nothing to adopt in the original');
is(slurp_file("$folder/.pg_reclaim"), $marker, '... and nothing changes');

for my $damage (undef, '', substr($marker, 0, -1), $marker =~ s/counter: /counter: 9999999999999999999/r)
{
	unlink "$folder/.pg_reclaim";
	append_to_file("$folder/.pg_reclaim", $damage) if defined $damage;
	is(purge_one(), '0|0|1', 'a lost or damaged marker stops the purge');
	sql_fails($node, $ADOPT, '55000', qr/has no marker/, '... is not mended unasked');
	sql($node, $FORCE);
	is(run_now($node), '1|10|0', '... but is with force');
}

set_faults([ create => 'ENOSPC', $folder ]);
sql_fails($node, $FORCE, '53100', qr/could not write/, 'an adoption that cannot write the marker fails');
set_faults();
is(purge_one(), '1|10|0', '... and changes nothing');

# Some file systems cannot sync a folder.
set_faults([ sync_folder => 'EINVAL', $ENV{PG_RECLAIM_SCRATCH} ]);
my $unsynced = make_journal($node, 'unsynced');
make_garbage($node, 'unsynced', $unsynced, ['sub/1']);
is(run_now($node), '1|10|0', 'a store works where syncing a folder gives EINVAL');
sql($node, q{SELECT reclaim_store_create('nas', 'external', grace => '0'), journal_create('nas_journal', 'nas')});
my $nas = make_folder();
my @agent = ('pg_reclaim_agent', '-d', $node->connstr('postgres'), 'nas', $nas);
make_garbage($node, 'nas', $nas, ['sub/1']);
run_now($node);
ok(run_log([ @agent, $_ ]), "... and so does the agent's $_") for qw(--init --once);
is(scalar list_files($nas), 0, '... which deletes');
for my $case ([ sync_folder => 'EIO' ], [ sync => 'EINVAL' ])
{
	set_faults([ @$case, $folder ]);
	sql_fails($node, $FORCE, $case->[1] eq 'EIO' ? '58030' : 'XX000', qr/could not write/, "@$case is still an error");
	set_faults();
	sql($node, $FORCE);
}

sql($node, q{CREATE ROLE stranger; CREATE ROLE keeper; SELECT reclaim_alter('files', 'owner', 'keeper')});
sql_fails($node, "SET ROLE stranger; $FORCE", '42501', qr/for store/, 'a stranger cannot adopt');
sql_fails($node, "SET ROLE keeper; $FORCE", '42501', qr/pg_write_server_files/,
	"nor can an owner without the server's rights");
sql_fails($node, "SELECT reclaim_store_adopt($_)", '22004', qr/must not be null/, "adopt($_) is refused")
  for 'NULL', q{'files', NULL};

sub wait_for_passes
{
	for (1 .. 3)
	{
		my $now = sql($node, 'SELECT now()');
		wait_for_sql($node, "SELECT last_pass > '$now' FROM reclaim.workers");
	}
	return;
}

$node->append_conf('postgresql.conf', 'pg_reclaim.enabled = on');
$node->reload;
wait_for_passes();
my $NEXT_XID = 'SELECT pg_snapshot_xmax(pg_current_snapshot())';
my $xid = sql($node, $NEXT_XID);
$marker = slurp_file("$folder/.pg_reclaim");
wait_for_passes();
is(sql($node, $NEXT_XID), $xid, 'an idle worker with a site file writes nothing to the database');
is(slurp_file("$folder/.pg_reclaim"), $marker, '... or to the store');

done_testing();
