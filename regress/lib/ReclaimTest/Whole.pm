# A database with every rule and every kind of store in mid-flight, all owned by
# the role regress_owner.  regress/lib/whole.sql has the details.
#
#   my $whole = ReclaimTest::Whole->new($node);
#   ...                       # copy the database, or abuse it
#   $whole->adopt($other);
#   $whole->finish_ok($other, 'a restored copy');
#
# Given a ReclaimTest::Garage, new() adds an s3 store.
package ReclaimTest::Whole;

use strict;
use warnings;

use Carp qw(croak);
use ReclaimTest;
use ReclaimTest::S3 qw(garbage_sql live_sql);
use Test::More;

my %KEPT = (
	files => [
		qw(bookie/kept journal/kept journal/pinned topic/open wal/kept wal/open),
		map { "region/$_" } qw(a b c compacted d)
	],
	archive => [qw(000000010000000000000002 000000010000000000000003)],
	uploads => [qw(aliased cover expected kept linked)]);
my %GOING = (
	files => [
		qw(history stuck/deleting region/condemned),
		map { ("$_/condemned", "$_/later") } qw(journal wal topic bookie)
	],
	archive => ['000000010000000000000001'],
	uploads => [qw(stuck/deleting condemned queued later linked_later)]);

sub new
{
	my ($class, $node, $s3) = @_;
	my $self = bless { root => make_folder('whole'), s3 => $s3 }, $class;
	my @stuck = map { "$self->{root}/$_/stuck" } qw(files uploads);

	write_files("$self->{root}/$_", @{ $KEPT{$_} }, @{ $GOING{$_} }) for keys %KEPT;
	chmod 0555, @stuck or croak "chmod: $!";
	sql($node, "\\set root '$self->{root}'\n\\i regress/lib/whole.sql");
	chmod 0755, @stuck or croak "chmod: $!";
	return $self unless $s3;

	$self->{prefix} = $self->{root} =~ s{.*/(.*)}{$1/}r;
	sql($node, $s3->store_sql('bucket', $self->{prefix}));
	$s3->put(map { "$self->{prefix}$_" } qw(condemned kept));
	sql($node, garbage_sql('bucket', 'condemned') . live_sql('bucket', 'kept'));
	sql($node, q{SELECT reclaim_alter('bucket', 'owner', 'regress_owner')});
	return $self;
}

# The keys in each store outside the database
sub files
{
	my $self = shift;
	my %files = map { $_ => [ list_files("$self->{root}/$_") ] } keys %KEPT;

	$files{bucket} = [ grep { $_ ne '.pg_reclaim' } $self->{s3}->list($self->{prefix}) ]
	  if $self->{s3};
	return \%files;
}

# As docs/guides/copies.md has it
sub adopt
{
	my ($self, $node) = @_;

	return sql($node, <<'SQL');
SELECT reclaim_store_adopt(store, force => true) FROM reclaim.stores;
SELECT reclaim_store_adopt(dataset) FROM reclaim.datasets WHERE suspension IS NOT NULL;
SQL
}

# Lets go of everything named "later", and sees both merges through.  Adoption
# rolls a merge back, and then it is asked for again.
sub finish
{
	my ($self, $node) = @_;

	return sql($node, <<'SQL');
SET ROLE regress_owner;
SELECT journal_delete('journal', 'journal/kept', 3), journal_seal('journal');
SELECT wal_flush_complete('wal', 'flushing');
SELECT cursor_ack('topic', 'reader', 2, 9), cursor_ack('storeless_topic', 'reader', 5, 9);
INSERT INTO app.event DEFAULT VALUES;
SELECT topic_horizon('events');
SELECT cursor_ack('events', 'reader', 20);
SELECT gc_session_close(session) FROM reclaim.sessions WHERE purpose = 'session';
DELETE FROM app.document WHERE body = 900002;
INSERT INTO app.reading VALUES (31);

SELECT format('SELECT region_merge_step(%s)', merge)
FROM reclaim.merges, generate_series(1, 12) WHERE outcome IS NULL \gexec
CALL reclaim_run();
SELECT region_merge(keyspace, regions[1], regions[2], merged => 'cd')
FROM reclaim.merges WHERE outcome = 'rolled_back';
CALL reclaim_run();

SELECT reclaim_confirm(claim, '{claimed}') FROM reclaim.claims;
SELECT reclaim_confirm(claim, ARRAY[key]) FROM reclaim_claim('nas');
CALL reclaim_run();
SQL
}

# Finishes, and checks that all garbage went, and nothing else.
sub finish_ok
{
	my ($self, $node, $what) = @_;
	my %kept = map { $_ => [ sort @{ $KEPT{$_} } ] } keys %KEPT;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$kept{bucket} = ['kept'] if $self->{s3};
	$self->finish($node);
	is_deeply($self->files, \%kept, "$what keeps the needed files, and no other");
	is(sql($node, <<'SQL') . "\n", <<'EXPECTED', '... and likewise within the database');
SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class
WHERE relnamespace = 'app'::regnamespace AND relkind = 'r';
SELECT min(id), max(id), count(*) FROM app.event;
SELECT count(*), (SELECT string_agg(id::text, ' ' ORDER BY id) FROM app.cd) FROM app.reading;
SELECT oid FROM pg_largeobject_metadata;
SELECT string_agg(region, ' ' ORDER BY region) FROM reclaim.regions GROUP BY keyspace ORDER BY keyspace;
SELECT string_agg(ledger::text, ' ' ORDER BY ledger) FROM reclaim.ledgers;
SELECT string_agg(key, ' ' ORDER BY key) FROM reclaim.history WHERE store = 'nas';
SELECT journal, tx, records FROM reclaim.journal_transactions;
SELECT conname FROM pg_constraint WHERE connamespace = 'app'::regnamespace AND contype = 'c';
SQL
a b cd document event_kept favourite photo rest
21|26|6
24|20 21 22 24 26 28 31 32 34 36 38
900003
a b cd
app.a app.b app.cd app.rest
3 6 7
claimed unclaimed
journal|7|1
EXPECTED
	return is(sql($node, <<'SQL'), '', '... and has nothing to complain of');
SELECT store, v.* FROM reclaim.stores, reclaim_verify(store) v WHERE kind <> 'external';
SELECT store, suspension, last_error FROM reclaim.status WHERE failures > 0 OR suspension IS NOT NULL;
SELECT dataset, suspension FROM reclaim.datasets WHERE suspension IS NOT NULL;
SELECT key, state FROM reclaim.objects WHERE state <> 'live' AND key <> 'journal/pinned';
SQL
}

1;
