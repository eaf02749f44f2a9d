# Seeded damage to more of what the server parses: patterns, the names and labels
# in a WAL archive, and Azure's replies to deletes.  PG_RECLAIM_SEED and
# PG_RECLAIM_ROUNDS vary the run.
use strict;
use warnings;

use PostgreSQL::Test::Utils qw(append_to_file);
use ReclaimTest;
use ReclaimTest::Azurite;
use ReclaimTest::S3Faults;
use Test::More;

my $SEED = $ENV{PG_RECLAIM_SEED} // 1;
my $ROUNDS = $ENV{PG_RECLAIM_ROUNDS} // 300;

need_program('azurite-blob');
srand $SEED;
note "seed $SEED";
my $azure = ReclaimTest::Azurite->start;
my $proxy = ReclaimTest::S3Faults->start($azure);
my $node = start_node('main', settings => { 'pg_reclaim.enabled' => 'off', fsync => 'off' });
my $db = session($node);

sub pick { my @choices = @_; return $choices[ rand @choices ] }

# Overwrites a few parts of the text with other parts of it, or with the pieces.
sub damaged
{
	my ($text, @pieces) = @_;

	for (0 .. rand 3)
	{
		my $piece = pick(@pieces, substr $text, rand length $text, rand 12);

		substr $text, rand length $text, rand 6, $piece;
	}
	return $text;
}

sub internal_errors { my $sql = shift; return $db->messages($sql) =~ /(.*(?:XX00\d|2201B|connection).*)/g }

# A pattern is refused as such, or can be matched.
make_store($node, 'files');
$db->query(q{SELECT gc_create('c', 'files')});
my @SIGNS = ('**', '[!', '[:', split //, '*?[]^-/\\(|${:. ');
my @patterns = map { damaged('static/**/[a-c]*.p?g', @SIGNS) } 1 .. $ROUNDS;
my @errors;
for my $pattern (@patterns)
{
	push @errors, internal_errors("BEGIN; SELECT gc_keep('c', ARRAY['$pattern']); SELECT reclaim_explain('files', 'static/x/a.png')");
	push @errors, internal_errors('ROLLBACK');
}
is_deeply([ splice @errors ], [], 'patterns');

# With too few good backups, no damage makes garbage.
my $archive = make_store($node, 'archive');
my $LABEL = <<'TEXT';
START WAL LOCATION: 0/2000028 (file 000000010000000000000002)
STOP WAL LOCATION: 0/2000100 (file 000000010000000000000002)
CHECKPOINT LOCATION: 0/2000060
START TIME: 2024-05-17 09:30:00 UTC
LABEL: nightly
START TIMELINE: 1
STOP TIME: 2024-05-17 09:31:00 UTC
STOP TIMELINE: 1
TEXT
my @PIECES = ('FFFFFFFF', 0, '-1', '/', "\n", "\r\n", "\0", "\xff", "\t", '9' x 30, "\x1f\x8b");
write_files($archive, map { sprintf '0000000100000000%08X.gz', $_ } 1 .. 4);
$db->query(q{SELECT wal_create('w', 'archive', format => 'postgres', keep_backups => 3)});
for (1 .. $ROUNDS / 3)
{
	my %files = (
		'000000010000000000000002.00000028.backup' => damaged($LABEL, @PIECES),
		'00000002.history' => damaged("1\t0/3000000\tno recovery target specified\n", @PIECES),
		damaged('000000020000000000000003.00000028.backup.gz', qw(F 0 . .partial .history .gz f G), ' ') => 'x');

	append_to_file("$archive/$_", $files{$_}) for keys %files;
	push @errors, internal_errors(q{SELECT wal_reclaim('w'); TABLE reclaim.wal_backups; SELECT reclaim_explain('archive')});
	unlink map { "$archive/$_" } keys %files;
}
is_deeply(\@errors, [], 'names, labels and history files');
is($db->query(q{SELECT count(*) FROM reclaim.objects WHERE store = 'archive' AND state <> 'live'}), 0, '... condemn nothing');

# The damage keeps a reply's length, and so its headers true.
$db->query($azure->store_sql('blobs', 'blobs/', endpoint => $azure->endpoint =~ s/:\d+/':' . $proxy->port/er));
$db->query(q{SELECT journal_create('j', 'blobs')});
$proxy->answer(
	sub {
		return if $_[0]{method} ne 'POST';
		my ($head, $body) = split /\r\n\r\n/, $proxy->pass_on($_[0]), 2;

		return "$head\r\n\r\n" . substr damaged($body, @PIECES, '--', 'Content-ID: 9', 404) . ' ' x 20, 0, length $body;
	});
@errors = ();
for my $round (1 .. $ROUNDS / 20)
{
	$azure->put(map { "blobs/$round.$_" } 1 .. 3);
	$db->query("SELECT journal_report('j', '$round.' || n, 0) FROM generate_series(1, 3) n");
	push @errors, internal_errors(q{CALL reclaim_run('blobs')});
}
is_deeply(\@errors, [], "Azure's replies");
$proxy->answer;
$db->query(q{CALL reclaim_run('blobs')});
is($db->query(q{SELECT condemned_objects, freed_objects FROM reclaim.status WHERE store = 'blobs'}),
	'0|' . 3 * int($ROUNDS / 20), '... lose no record');

done_testing();
