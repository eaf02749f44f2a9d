# A database's owner can neither stop the worker nor borrow its rights through
# ALTER DATABASE SET.
use strict;
use warnings;

use PostgreSQL::Test::Utils qw(slurp_file);
use ReclaimTest;
use ReclaimTest::Garbage;
use Test::More;

my $node = start_node(
	'main',
	preload => 1,
	extension => 0,
	settings => { 'pg_reclaim.naptime' => '50ms' });
my @app = (database => 'app');

sql($node, 'CREATE ROLE regress_owner LOGIN; CREATE DATABASE app OWNER regress_owner');
sql($node, 'CREATE EXTENSION pg_reclaim', @app);
my $folder = make_journal($node, 'files', @app);

# This session is older than the settings, so they do not touch it.
my $admin = session($node, @app);
my $owner = session($node, @app);
$owner->query(q{
	SET SESSION AUTHORIZATION regress_owner;
	CREATE SCHEMA own;
	CREATE FUNCTION own.clock_timestamp() RETURNS timestamptz LANGUAGE plpgsql
	AS 'BEGIN RAISE ''the owner''''s function ran as %'', current_user; END'});

my @settings = (
	'role = regress_owner',
	'session_authorization = regress_owner',
	'search_path = own, pg_catalog',
	'default_transaction_read_only = on',
	'default_transaction_isolation = serializable',
	'statement_timeout = 1',
	'lock_timeout = 1',
	'idle_in_transaction_session_timeout = 1',
	'idle_session_timeout = 1',
	'exit_on_error = on');
push @settings, 'transaction_timeout = 1'
  if sql($node, 'SHOW server_version_num') >= 170000;

my $n = 0;
for my $setting (@settings)
{
	$owner->query("ALTER DATABASE app SET $setting");
	$admin->query('SELECT pg_terminate_backend(pid, 60000) FROM reclaim.workers');
	write_files($folder, ++$n);
	$admin->query("SELECT journal_report('files_journal', '$n', 0)");
	ok(wait_for_files($folder), "the worker deletes in spite of $setting");
}

my $pid = $admin->query('SELECT pid FROM reclaim.workers');
rename "$folder/.pg_reclaim", "$folder/marker" or die "rename: $!";
$admin->query(q{SELECT journal_report('files_journal', 'last', 0)});
wait_until(sub { $admin->query('SELECT failures FROM reclaim.status') });
is($admin->query('SELECT pid FROM reclaim.workers'), $pid, '... and survives an error');
unlike(slurp_file($node->logfile), qr/function ran as \w/, q{the owner's code never ran});
$_->quit for $admin, $owner;

done_testing();
