# A server like a managed service's: it has no file of pg_reclaim, and its
# databases belong to "app", who has a password and is no superuser.
package ReclaimTest::Managed;

use strict;
use warnings;

use Carp           qw(croak);
use Cwd            qw(realpath);
use Exporter       qw(import);
use File::Basename qw(dirname);
use IPC::Run       ();
use PostgreSQL::Test::Cluster;

use ReclaimTest;
use ReclaimTest::Session;

our @EXPORT_OK = qw(PASSWORD start_managed app_session install_kit kit_database relayed_server_sql program);

use constant PASSWORD => 'sesame-4711';

sub start_managed
{
	my ($name, %settings) = @_;

	# In the private installation, psql is a link into the one that it was copied from.
	my $node = PostgreSQL::Test::Cluster->new($name, install_path => dirname(dirname(realpath(need_program('psql')))));

	$node->init(extra => [qw(--no-locale --encoding=UTF8)], allows_streaming => 1);
	%settings = (max_connections => 50, max_prepared_transactions => 10, shared_buffers => '32MB',
		autovacuum => 'off', log_statement => 'none', %settings);
	$node->append_conf('postgresql.conf', join "\n", map { "$_ = '$settings{$_}'" } sort keys %settings);
	unlink $node->data_dir . '/pg_hba.conf';
	$node->append_conf('pg_hba.conf', "local all app scram-sha-256\nlocal all all trust\nlocal replication all trust");
	$node->start;
	sql($node, q{CREATE ROLE app LOGIN CREATEDB PASSWORD '} . PASSWORD . q{'});
	return $node;
}

sub app_session
{
	my ($node, $database) = @_;

	return ReclaimTest::Session->new($node->connstr($database) . ' user=app password=' . PASSWORD);
}

# Runs pg_reclaim, and returns its exit status, its output and its messages.
sub program
{
	my @arguments = @_;
	my ($out, $err);

	IPC::Run::run([ 'pg_reclaim', @arguments ], \undef, \$out, \$err,
		IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));
	return ($? >> 8, $out, $err);
}

# Runs what "pg_reclaim kit" prints in a session, and returns the messages.
sub install_kit
{
	my ($session, @options) = @_;

	return $session->messages((program('kit', @options))[1]);
}

# Creates a database in which collection "c" tracks doc (file text), and returns a session.
sub kit_database
{
	my ($node, $database) = @_;

	sql($node, "CREATE DATABASE $database OWNER app");
	my $session = app_session($node, $database);
	my $messages = install_kit($session);

	croak $messages if $messages =~ /ERROR/;
	$session->query(<<'SQL');
CREATE TABLE doc (file text);
CREATE INDEX ON doc (file);
SELECT reclaim.gc_create('c'), reclaim.gc_track('c', 'doc', 'file');
SQL
	return $session;
}

# For a coordinator: a foreign server, named as the database, behind a ReclaimTest::Relay
sub relayed_server_sql
{
	my ($database, $relay) = @_;

	return sprintf <<'SQL', $database, $relay->port, $database, $database, PASSWORD;
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS postgres_fdw;
CREATE SERVER %s FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port '%s', dbname '%s');
CREATE USER MAPPING FOR CURRENT_USER SERVER %s OPTIONS (user 'app', password '%s');
RESET client_min_messages;
SQL
}

1;
