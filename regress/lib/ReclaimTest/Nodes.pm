# A collection "c" over several servers, each with a table doc (file text).
package ReclaimTest::Nodes;

use strict;
use warnings;

use Exporter qw(import);
use PostgreSQL::Test::Utils qw(slurp_file);
use ReclaimTest;

our @EXPORT_OK = qw(share_sql server_sql freeze thaw);

# The collection and its table; with a store, on the coordinator
sub share_sql
{
	my $store = shift;
	my $argument = $store ? ", '$store'" : '';

	return <<"SQL";
SELECT gc_create('c'$argument);
CREATE TABLE doc (file text);
CREATE INDEX ON doc (file);
SELECT gc_track('c', 'doc', 'file');
SQL
}

sub server_sql
{
	my ($name, $node, $database) = @_;

	return sprintf <<'SQL', $name, $node->host, $node->port, $database // 'postgres', $name;
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS postgres_fdw;
CREATE SERVER %s FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '%s', port '%s', dbname '%s');
CREATE USER MAPPING FOR CURRENT_USER SERVER %s;
RESET client_min_messages;
SQL
}

# The processes that are stopped, by the node's name
my %frozen;

# Stops the server, and each backend that it has, where they are.
sub freeze
{
	my $node = shift;
	my ($postmaster) = slurp_file($node->data_dir . '/postmaster.pid') =~ /^(\d+)/;
	my @pids = ($postmaster, split /\n/, sql($node, 'SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()'));

	$frozen{ $node->name } = \@pids;
	kill 'STOP', @pids;
	return;
}

sub thaw
{
	my $node = shift;

	kill 'CONT', @{ delete $frozen{ $node->name } };
	return;
}

END { kill 'CONT', @$_ for values %frozen }

1;
