# What being a topic costs a table's producers and consumers.  Commits are not
# flushed, because waiting for the disk would hide the difference.
use strict;
use warnings;

use Carp qw(croak);
use ReclaimBench;

start_server(settings => { synchronous_commit => 'off' });
sql('SET client_min_messages = warning');
sql(<<"SQL") for qw(plain outbox);
CREATE TABLE $_ (id bigserial PRIMARY KEY, payload text) PARTITION BY RANGE (id);
CREATE TABLE ${_}_1 PARTITION OF $_ FOR VALUES FROM (1) TO (1000000000);
SQL
sql(<<'SQL');
SELECT reclaim_store_create('outbox', 'partitions', 'outbox');
SELECT topic_create('rows', 'outbox', cursors => '{c}');
SELECT setval('outbox_id_seq', 100000000), topic_horizon('rows');
SELECT topic_create('ledgers', cursors => '{c}');
SELECT ledger_progress(ledger_create('{b}', 1, 1, 'ledgers'), 100000000, 100000000);
CREATE TABLE mark (name text PRIMARY KEY, id bigint);
INSERT INTO mark VALUES ('c', 0);
SQL

my $calls = scaled(20_000);
my %acks = measure_statements(
	$calls,
	update => "\\set n :n + 1\nUPDATE mark SET id = :n WHERE name = 'c'",
	id => "\\set n :n + 1\nSELECT cursor_ack('rows', 'c', :n)",
	entry => "\\set n :n + 1\nSELECT cursor_ack('ledgers', 'c', 1, :n)");
croak 'the cursors have not kept up'
  if sql(<<'SQL') ne 't';
SELECT least(cursor_position('rows', 'c'), entry) > (SELECT id FROM mark) - 100 FROM reclaim.cursors WHERE topic = 'ledgers'
SQL
report_ratio("cursor_ack by $_ / a one-row UPDATE",
	1 / $acks{$_}, 1 / $acks{update}, at_least => 0.8, unit => '/s')
  for qw(id entry);

sub emptied
{
	my $table = shift;
	return setup => sub { sql("TRUNCATE $table") };
}

my $payload = q{repeat('x', 200)};
my %single = measure_statements($calls, map { $_ => "INSERT INTO $_ (payload) VALUES ($payload)" } qw(plain outbox));
report_ratio('one-row INSERTs: a topic / a plain table', @single{qw(outbox plain)}, at_most => 1.1);

my $rows = scaled(300_000);
my %bulk = measure(
	map {
		my $table = $_;
		$table => {
			emptied($table),
			run => sub { sql("INSERT INTO $table (payload) SELECT $payload FROM generate_series(1, $rows)") }
		}
	} qw(plain outbox));
report_ratio("an INSERT of $rows rows: a topic / a plain table", @bulk{qw(outbox plain)}, at_most => 1.1);
