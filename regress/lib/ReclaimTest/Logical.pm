# Publishers and subscribers, for the tests of logical replication.
package ReclaimTest::Logical;

use strict;
use warnings;

use Carp     qw(croak);
use Exporter qw(import);
use ReclaimTest;

our @EXPORT_OK = qw(start_logical messages subscribe catch_up);

# Takes the options of start_node().
sub start_logical
{
	my ($name, %options) = @_;

	return start_node(
		$name, %options,
		init => { allows_streaming => 'logical' },
		settings => {
			wal_retrieve_retry_interval => '50ms',
			max_wal_senders => 10,
			max_replication_slots => 10,
			%{ $options{settings} // {} } });
}

# Runs SQL that must succeed, and returns its notices and warnings.
sub messages
{
	my ($node, $sql, %options) = @_;
	my ($status, undef, $messages) = $node->psql($options{database} // 'postgres', $sql);

	croak "$sql failed: $messages" if $status;
	return $messages;
}

# Creates the subscription "s" to the publication "p", waits for its tables, and
# returns the messages.  An error disables it.  Options: "with", and "before" (SQL).
sub subscribe
{
	my ($subscriber, $publisher, %options) = @_;
	my $origin = $publisher->connstr('postgres') =~ s/'/''/gr;
	my $with = join ', ', 'disable_on_error', $options{with} // ();
	my $messages = messages($subscriber,
		($options{before} // '') . "CREATE SUBSCRIPTION s CONNECTION '$origin' PUBLICATION p WITH ($with)");

	catch_up($subscriber, $publisher);
	return $messages;
}

# Returns whether all that is committed has arrived.  The table "tick" must be
# on both sides, and published.
sub catch_up
{
	my ($subscriber, $publisher) = @_;
	my $tick = sql($publisher, 'INSERT INTO tick VALUES (txid_current()) RETURNING *');

	wait_for_sql($subscriber, <<"SQL");
SELECT NOT subenabled OR EXISTS (SELECT FROM tick WHERE id = $tick)
    AND NOT EXISTS (SELECT FROM pg_subscription_rel WHERE srsubstate NOT IN ('r', 's'))
FROM pg_subscription
SQL
	return sql($subscriber, 'SELECT subenabled FROM pg_subscription') eq 't';
}

1;
