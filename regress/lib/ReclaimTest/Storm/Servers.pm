# The storm's primary and its synchronous standby, which share a site file.
package ReclaimTest::Storm::Servers;

use strict;
use warnings;

use Carp       qw(croak);
use File::Path qw(remove_tree);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(append_to_file run_log slurp_file);

use ReclaimTest;
use ReclaimTest::Storm::Wire;

sub new
{
	my $class = shift;
	my $site = make_folder('site') . '/site';

	append_to_file($site, "storm\n");
	my $primary = start_node(
		'storm_0',
		preload => 1,
		extension => 0,
		init => { allows_streaming => 1, extra => [qw(--no-locale --encoding=UTF8 --wal-segsize=1)] },
		settings => {
			'pg_reclaim.site_file' => $site,
			'pg_reclaim.naptime' => '20ms',
			'pg_reclaim.max_retry_delay' => '50ms',
			'pg_reclaim.io_timeout' => '500ms',
			synchronous_standby_names => '*',
			wal_retrieve_retry_interval => '20ms',
			wal_keep_size => '128MB',
			wal_log_hints => 'off',
			restart_after_crash => 'on',
			log_statement => 'none',
			log_line_prefix => '%m [%p] %e ',
		});
	my $self = bless { primary => $primary, logs => [ $primary->logfile ] }, $class;

	# Every failover copies the cluster, of which the templates are two thirds.
	sql($primary, "SET synchronous_commit = local; ALTER DATABASE $_ IS_TEMPLATE false; DROP DATABASE $_")
	  for qw(template0 template1);
	$self->add_standby;
	$self->ask('CREATE EXTENSION pg_reclaim; CREATE TABLE receipt (id bigint PRIMARY KEY, committed boolean)');
	return $self;
}

sub add_standby
{
	my $self = shift;
	my $standby = PostgreSQL::Test::Cluster->new('storm_' . @{ $self->{logs} });
	my @backup = (qw(pg_basebackup --no-sync --no-manifest -c fast -X fetch -R -D), $standby->data_dir);

	wait_until(sub { run_log([ @backup, '-d', $self->{primary}->connstr ]) }, 'a base backup');
	$standby->append_conf('postgresql.conf', 'port = ' . $standby->port);
	$standby->start;
	push @{ $self->{logs} }, $standby->logfile;
	$self->{standby} = $standby;
	return;
}

sub connstr  { my $self = shift; return $self->{primary}->connstr('postgres') }
sub data_dir { my $self = shift; return $self->{primary}->data_dir }

# Returns a connection to the primary: the given one, if that is still alive.
sub connection
{
	my ($self, $wire) = @_;

	return $wire if $wire && $wire->is_open && !$wire->has_news;
	wait_until(sub { $wire = ReclaimTest::Storm::Wire->new($self->{primary}) }, 'the primary');
	return $wire;
}

# A function to call when ask() finds that the primary has crashed, or undef
sub on_crash
{
	my ($self, $function) = @_;

	$self->{on_crash} = $function;
	return;
}

# Runs SQL that can be repeated, across crashes, and returns its rows.
sub ask
{
	my ($self, $sql) = @_;
	my $reply;

	while (1)
	{
		$self->{wire} //= $self->connection;
		$reply = $self->{wire}->query($sql);
		last if $self->{wire}->is_open;
		delete $self->{wire};
		$self->{on_crash}->() if $self->{on_crash};
	}
	croak "$sql: $reply->{state} $reply->{message}" if $reply->{state};
	return @{ $reply->{rows} };
}

# The same, for an answer that no failover may take back.  A write's commit
# waits until the standby has all that came before it.
sub ask_durably
{
	my ($self, $sql) = @_;

	return $self->ask("$sql; INSERT INTO receipt VALUES (0) ON CONFLICT (id) DO UPDATE SET id = 0");
}

# Says for good whether the transaction that wrote this receipt committed.  The
# insert waits for it if it is still running, and bars it if it has yet to start.
sub has_committed
{
	my ($self, $receipt) = @_;
	my ($answer) = $self->ask(
		"INSERT INTO receipt VALUES ($receipt, false)
		 ON CONFLICT (id) DO UPDATE SET id = $receipt RETURNING committed");

	return $answer eq 't';
}

# Waits for a process of the primary's, by its backend_type, and returns its id.
sub pid_of
{
	my ($self, $type) = @_;
	my $pid;

	wait_until(
		sub {
			($pid) = $self->ask(
				"SELECT pid FROM pg_stat_activity WHERE backend_type = '$type'
				 AND (datname = 'postgres' OR datname IS NULL)");
			return $pid;
		},
		"the $type");
	return $pid;
}

# Once a process was killed, waits until the postmaster has ended the others.
sub await_crash
{
	my $self = shift;

	return wait_until(sub { $self->{wire}->has_news(1) }, 'the crash');
}

sub restart_standby { my $self = shift; return $self->{standby}->restart }

# Crashes the primary, and may call a function while it is down.
sub restart
{
	my ($self, $meanwhile) = @_;

	$self->{primary}->stop('immediate');
	$meanwhile->() if $meanwhile;
	$self->{primary}->start;
	return;
}

# The walsender, which the caller has stopped, dies with what it has not sent.
# Returns a connection to the standby, once that has replayed all that it has.
sub lose_primary
{
	my ($self, $walsender) = @_;
	my $former = $self->{primary};
	my $pid_file = $former->data_dir . '/postmaster.pid';

	kill 'QUIT', slurp_file($pid_file) =~ /\A(\d+)/;
	kill 'KILL', $walsender;
	wait_until(sub { !-e $pid_file }, 'the end of the primary');
	$former->stop('immediate', fail_ok => 1);
	remove_tree($former->data_dir);

	$self->{primary} = $self->{standby};
	my $wire = $self->connection;
	my $starved = q{SELECT pid FROM pg_stat_activity WHERE wait_event = 'RecoveryRetrieveRetryInterval'};
	wait_until(sub { scalar @{ $wire->query($starved)->{rows} } }, 'the end of replay');
	return $wire;
}

# Starts the promotion, and calls a function before a new standby is made.
sub promote
{
	my ($self, $wire, $meanwhile) = @_;

	$wire->query('SELECT pg_promote(wait => false)');
	$meanwhile->() if $meanwhile;
	wait_until(sub { $self->ask('SELECT 1 WHERE NOT pg_is_in_recovery()') }, 'the promotion');
	return $self->add_standby;
}

# The lines of the servers' logs that no fault excuses: internal errors, corrupt
# data, deadlocks, leaks, and deaths by any signal but SIGKILL.
sub alarms
{
	my $self = shift;

	return grep { /\] (?:XX...|40P01) (?:ERROR|PANIC)|TRAP:|WARNING: .*\bleak|terminated by signal (?!9\b)/ }
	  map { split /\n/, slurp_file($_) } @{ $self->{logs} };
}

1;
