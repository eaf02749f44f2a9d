# Our tables never join a publication in a way that stops its subscriber.
use strict;
use warnings;

use File::Copy              qw(copy);
use PostgreSQL::Test::Utils qw(run_command);
use ReclaimTest;
use ReclaimTest::Logical qw(start_logical messages subscribe catch_up);
use ReclaimTest::Release;
use Test::More;

my $scripts = (run_command([qw(pg_config --sharedir)]))[0] . '/extension';
plan skip_all => 'not applicable: needs a private installation' unless -w $scripts && $ENV{PG_RECLAIM_RELEASE};
copy(ReclaimTest::Release::script(), $scripts) or die "cannot install 0.1.0: $!";

my $publisher = start_logical('publisher', extension => 0);
my $subscriber = start_logical('subscriber', extension => 0);
my $ALLOW = 'SET pg_reclaim.allow_publication = on;';
my $REFUSAL = qr/publication "p" would publish .* slot "s" .* every subscriber first.* pg_reclaim.allow_publication/s;
my $VERSION = q{SELECT extversion FROM pg_extension WHERE extname = 'pg_reclaim'};

sql($_, 'CREATE TABLE tick (id bigint PRIMARY KEY)') for $publisher, $subscriber;
sql($publisher, 'CREATE PUBLICATION p FOR ALL TABLES');
like(messages($publisher, 'BEGIN; CREATE EXTENSION pg_reclaim; ROLLBACK'),
	qr/WARNING:  publication "p" includes the tables/, 'a publication without a reader gets a warning');
subscribe($subscriber, $publisher);

sql_fails($publisher, 'CREATE EXTENSION pg_reclaim', '55000', $REFUSAL, 'CREATE EXTENSION is refused');
is(sql($publisher, $VERSION), '', 'and changes nothing');
ok(catch_up($subscriber, $publisher), 'rows keep arriving');

# The publication comes after the extension.
sql($publisher, 'BEGIN; DROP PUBLICATION p; CREATE PUBLICATION p FOR TABLE tick; COMMIT');
is(messages($publisher, 'CREATE EXTENSION pg_reclaim'), '', 'a publication of other tables is no obstacle');
sql_fails($publisher, $_, '55000', $REFUSAL, "refused: $_")
  for 'ALTER PUBLICATION p ADD TABLES IN SCHEMA reclaim', 'ALTER PUBLICATION p SET TABLE tick, reclaim.object',
  'BEGIN; DROP PUBLICATION p; CREATE PUBLICATION p FOR ALL TABLES';
like(messages($publisher, "CREATE PUBLICATION q FOR $_; DROP PUBLICATION q"),
	qr/WARNING:  publication "q" includes the tables/, "a new publication FOR $_ gets a warning")
  for 'ALL TABLES', 'TABLES IN SCHEMA reclaim';
is(messages($publisher, 'CREATE TABLE other (); ALTER PUBLICATION p ADD TABLE other; DROP TABLE other'),
	'', 'other tables are added in silence');
make_store($publisher, 'files');
ok(catch_up($subscriber, $publisher), 'rows still arrive');

# An update, first on the publisher by mistake, and then in the right order.
sql($publisher, 'DROP EXTENSION pg_reclaim');
sql($subscriber, 'DROP SUBSCRIPTION s; TRUNCATE tick');
sql($publisher, 'DROP PUBLICATION p; CREATE PUBLICATION p FOR ALL TABLES');
sql($_, q{CREATE EXTENSION pg_reclaim VERSION '0.1.0'}) for $publisher, $subscriber;
subscribe($subscriber, $publisher);
is(sql($subscriber, 'SELECT count(*) FROM reclaim.installation'), 2, 'under 0.1.0 the subscriber has both ids');
sql_fails($publisher, 'ALTER EXTENSION pg_reclaim UPDATE', '55000', $REFUSAL, 'the update is refused');
is(sql($publisher, $VERSION), '0.1.0', 'and changes nothing');
like(messages($subscriber, 'ALTER EXTENSION pg_reclaim UPDATE'), qr/takes it for a copy/, 'the subscriber is updated');
sql($publisher, "$ALLOW ALTER EXTENSION pg_reclaim UPDATE");
sql($subscriber, 'ALTER SUBSCRIPTION s REFRESH PUBLICATION');
make_store($publisher, 'files');
ok(catch_up($subscriber, $publisher), 'and then the publisher');
like(sql($subscriber, 'SELECT suspension FROM reclaim.status'), qr/subscription "s"/, 'the store arrives suspended');
is(sql($subscriber, 'SELECT count(*) FROM reclaim.installation'), 1, 'one id is left');
isnt(sql($subscriber, 'TABLE reclaim.installation'), sql($publisher, 'TABLE reclaim.installation'), 'its own');

# Change capture reads the same stream, and needs no table.
my @capture = (database => 'capture');
sql($publisher, 'CREATE DATABASE capture');
sql($publisher, <<'SQL', @capture);
CREATE TABLE orders (body text);
CREATE PUBLICATION p FOR ALL TABLES;
SELECT pg_create_logical_replication_slot('capture', 'pgoutput');
SQL
sql_fails($publisher, 'CREATE EXTENSION pg_reclaim', '55000', qr/change capture/, 'change capture is refused at first', @capture);
sql($publisher, 'ALTER DATABASE capture SET pg_reclaim.allow_publication = on');
is(messages($publisher, 'CREATE EXTENSION pg_reclaim', @capture), '', 'the setting lets it go ahead');
make_store($publisher, 'files', @capture);
is(sql($publisher, <<'SQL', @capture), 1, 'and the tool gets its rows');
INSERT INTO orders VALUES ('an order');
SELECT count(*) FROM pg_logical_slot_get_binary_changes('capture', NULL, NULL, 'proto_version', '1', 'publication_names', 'p')
WHERE position('an order' IN data) > 0;
SQL

done_testing();
