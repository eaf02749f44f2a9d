# pg_reclaim serve, status and explain, for a database with the kit.
use strict;
use warnings;

use File::Path qw(remove_tree);
use IPC::Run   ();
use JSON::PP   qw(decode_json);
use PostgreSQL::Test::Utils qw(slurp_file);
use ReclaimTest;
use ReclaimTest::Managed qw(PASSWORD start_managed kit_database program);
use ReclaimTest::Relay;
use Test::More;

my $managed = start_managed('managed');
my $relay = ReclaimTest::Relay->start($managed);
my $app = kit_database($managed, 'app');
my $uploads = make_folder('uploads');
my $side = make_folder() . '/side server';
my $uri = 'postgresql://app:' . PASSWORD . '@127.0.0.1:' . $relay->port;
my @serve = ('serve', '-D', $side, '-d', "$uri/app", '--collection', 'c', '--interval', '50ms');
my ($server, $log, $said) = (undef, '', '');

END { local $? = $?; $server->kill_kill if $server }

# Runs the program, and returns "STATUS: all that it printed".
sub outcome
{
	my @arguments = @_;
	my ($status, @printed) = program(@arguments);

	$said .= "@printed";
	return "$status: " . join '', @printed;
}

sub start
{
	my @options = @_;

	$said .= $log;
	$log = '';
	$server = IPC::Run::start([ 'pg_reclaim', @serve, @options, $uploads ], \undef, '>&', \$log);
	return wait_until(sub { $server->pump_nb; $server->pumpable or BAIL_OUT($log); $log =~ /serving collection/ }, 'serve');
}

sub stop
{
	$server->signal('TERM');
	$server->finish;
	undef $server;
	return $?;
}

sub wait_for_status
{
	my $pattern = shift;

	return wait_until(sub { outcome('status', '-D', $side) =~ $pattern }, "a status like $pattern");
}

# The command line
like(outcome('--help'), qr/^0: pg_reclaim finds/, '--help');
like(outcome('serve', '--version'), qr/^0: pg_reclaim \d/, '--version');
like(outcome(@$_), qr/^1: .*Try "pg_reclaim --help"/s, "bad usage: @$_")
  for [], ['sweep'], [qw(kit -d x)], [qw(serve -D x y)], ['explain'], [qw(status -D x -d y)];
like(outcome('status', '-d', "$uri/app?%zz"), qr/^2: .*malformed/, 'a malformed connection string');
like(outcome('status', '-D', $side), qr/^2: .*no side server is running/, 'no side server');

# Mistakes make nothing.
like(outcome(@serve, '-d', "$uri/postgres", $uploads), qr/^1: .*does not have the kit/, 'a wrong database');
like(outcome(@serve, '--collection', 'd', $uploads), qr/^1: .*collection "d" does not exist/, 'a wrong collection');
$app->query(q{SELECT reclaim.gc_create('d')});
like(outcome(@serve, '--collection', 'd', $uploads), qr/^1: .*tracks no table/, 'an empty one');
$app->query(q{SELECT reclaim.gc_forget('d')});
like(outcome(@serve, "$uploads/typo"), qr/^1: .*could not open folder/, 'a wrong location');
write_files($uploads, qw(kept.png lost.png later.png shared.png orphan.png));
like(outcome(@serve, '-D', $uploads, $uploads), qr/^1: .*is not empty/, 'a folder that has other things');
ok(!-e $side, 'none of them makes a side server');
like(outcome('status', '-d', "$uri/app"), qr/^3: collection c.*it has no coordinator/s, 'the database says what it lacks');

# The whole path, in a database whose default is not what the kit needs
$app->query(<<'SQL');
INSERT INTO doc VALUES ('kept.png'), ('lost.png'), ('later.png'), ('shared.png');
DELETE FROM doc WHERE file = 'lost.png';
ALTER DATABASE app SET default_transaction_isolation = serializable;
SQL
start();
wait_for_status(qr/^0: store c: .*condemned: 1 objects/s);
like(outcome('explain', '-D', $side, 'lost.png'), qr/^0: lost.png in store c: grace/, 'a lost object waits for its grace');
like(outcome('explain', '-D', $side, 'kept.png'), qr/: row \(public.doc\)\n  on node database: 1 reference/, 'a row holds');
like(outcome('explain', '-D', $side, 'orphan.png'), qr/nothing holds it/, 'and nothing holds an orphan');
like(outcome(@serve, $uploads), qr/^1: .*another "pg_reclaim serve" is running/, 'one folder has one server');
unlike(join('', map { slurp_file("/proc/$_->{PID}/cmdline") } @{ $server->{KIDS} }), qr/${\ PASSWORD}/, 'ps shows no password');
is(stop(), 0, 'SIGTERM stops it');
ok(!-e "$side/data/postmaster.pid", 'cleanly');

like(outcome(@serve, make_folder()), qr/^1: .*this folder's side server is for/s, 'another location is refused');
like(outcome(@serve, '--grace', 'soon', $uploads), qr/^1: .*soon/s, 'and a bad setting');
is($app->messages(q{DELETE FROM doc WHERE file = 'later.png'}), '', 'writes go on while it is down');
$relay->cut;
start('--grace', '0', '--sweep', '1 hour');
ok(wait_for_status(qr/^3: .*problem: +node "database" failed/s), 'it starts without its database, and says so');
is(scalar list_files($uploads), 5, 'and deletes nothing');
stop();
$relay->mend;
start('--sweep', '0.1 s');
ok(wait_for_files($uploads, qw(kept.png shared.png)), 'lost objects and orphans go');
wait_for_status(qr/^0: .*freed: +3 objects/s);
is(decode_json((program('status', '--json', '-D', $side))[1])->{stores}[0]{freed_bytes}, 30, 'status counts them');
like(outcome('explain', '-D', $side, 'lost.png'), qr/: deleted \(c\), since/, 'and explain remembers');

$app->query('ALTER TABLE doc DISABLE TRIGGER USER');
ok(wait_for_status(qr/^3: .*problem: .*trigger on public.doc/s), 'a disabled trigger shows with no key waiting');
$app->query(q{SELECT reclaim.gc_track('c', 'doc', 'file')});
stop();

# The folder is lost.
remove_tree($side);
like(outcome(@serve, $uploads), qr/^1: .*has another side server.*--take-over/s, 'a new folder is refused');
like(outcome(@serve, '--take-over', $uploads), qr/^0: .*has taken over/s, 'until it is told to take over');
start('--grace', '0');
$app->query(q{DELETE FROM doc WHERE file = 'shared.png'});
ok(wait_for_files($uploads, 'kept.png'), 'and then goes on');

$server->signal('KILL');
ok(wait_until(sub { !-e "$side/data/postmaster.pid" }), 'the server does not outlive a killed serve');
$server->finish;
undef $server;

# The database is replaced by a copy.
$app->quit;
sql($managed, 'CREATE DATABASE restored TEMPLATE app OWNER app');
push @serve, '-d', "$uri/restored";
start();
ok(wait_for_status(qr/^3: .*restored copy/s), 'a restored database is refused');
stop();
like(outcome(@serve, '--take-over', $uploads), qr/^0: /, 'until it is accepted');
start();
ok(wait_for_status(qr/^0: /), 'and then served');
stop();

unlike($said . $log, qr/${\ PASSWORD}/, 'no message has the password');
is(system('grep', '-rqF', PASSWORD, $side) >> 8, 1, 'nor has any file');

done_testing();
