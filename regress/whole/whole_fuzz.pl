# Seeded random input for what we parse: keys, the marker, and the packed rows
# of a journal.  PG_RECLAIM_SEED and PG_RECLAIM_ROUNDS vary the run.
use strict;
use warnings;

use Carp                    qw(croak);
use PostgreSQL::Test::Utils qw(slurp_file);
use ReclaimTest;
use ReclaimTest::Garbage;
use Test::More;

my $SEED = $ENV{PG_RECLAIM_SEED} // 1;
my $ROUNDS = $ENV{PG_RECLAIM_ROUNDS} // 300;
my $node = start_node('main',
	settings => { 'pg_reclaim.enabled' => 'off', log_statement => 'none' });

srand $SEED;
note "seed $SEED";
sql($node, '\i regress/lib/whole_try.sql');

sub pick { my @choices = @_; return $choices[ rand @choices ] }
sub bytea { my $bytes = shift; return q{'\x} . unpack('H*', $bytes) . q{'::bytea} }
sub text { my $bytes = shift; return 'convert_from(' . bytea($bytes) . q{, 'UTF8')} }
sub joined { my ($most, @pieces) = @_; return join '', map { pick(@pieces) } 0 .. rand $most }

sub outcomes
{
	my @statements = @_;

	return split /\n/, sql($node, join "\n", 'SET client_min_messages = error;',
		map { "SELECT test.try(\$\$$_\$\$);" } @statements);
}

sub mutated
{
	my ($bytes, @pieces) = @_;

	substr $bytes, rand(1 + length $bytes), pick(0, 0, 1, 1, 3, 1000), pick('', chr rand 256, @pieces)
	  for 0 .. rand 2;
	return $bytes;
}

sub harmless_ok
{
	my ($name, $inputs, @outcomes) = @_;
	my @bad = grep { $outcomes[$_] =~ /^(?:then )?XX000/ } 0 .. $#outcomes;
	my $accepted = grep { $_ eq 'ok' } @outcomes;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	note "$accepted of " . @outcomes . ' were accepted';
	return ok(!@bad && $accepted && $accepted < @outcomes, $name)
	  || diag map { "$outcomes[$_] <- $inputs->[$_]\n" } @bad;
}

# Keys
my $folder = make_journal($node, 'files');
my @keys = map {
	joined(6, qw(/ / / . .. a b \ % .pg_reclaim .PG_reclaim .new), ' ', "\n", "\xc3\xa9", 'x' x 254)
} 1 .. 3 * $ROUNDS;

sub is_path
{
	my $key = shift;

	return length $key <= 1024
	  && !grep { length > 255 || /\A(?:\.{0,2}|\.pg_reclaim(?:\.new)?)\z/i } split m{/}, $key, -1;
}

my @outcomes = outcomes(map { q{SELECT journal_report('files_journal', } . text($_) . ', 0)' } @keys);
is_deeply([ map { $_ eq 'ok' ? 'ok' : /^(?:22023|42622)/ ? 'refused' : $_ } @outcomes ],
	[ map { is_path($_) ? 'ok' : 'refused' } @keys ],
	'a directory takes exactly the keys that stay within it');

sql($node, <<'SQL');
SELECT reclaim_store_create('blobs', 'large_object'), gc_create('blobs', 'blobs');
CREATE TABLE t (id int) PARTITION BY RANGE (id);
CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (0) TO (10);
SELECT reclaim_store_create('parts', 'partitions', 't'), keyspace_create('parts', 'parts');
SQL
@keys = map { joined(3, qw(0 1 7 42 429496729 5 6 - + x), ' ') } 1 .. $ROUNDS;
@outcomes = outcomes(map { q{SELECT reclaim_pin('blobs', } . text($_) . ')' } @keys);
is_deeply([ map { $_ eq 'ok' ? 'ok' : /^22023/ ? 'refused' : $_ } @outcomes ],
	[ map { /\A[1-9]\d*\z/ && $_ < 2**32 ? 'ok' : 'refused' } @keys ],
	'a large object has exactly one key');

@keys = map { joined(4, qw(t1 t1 public . . " T1 pg_temp 0), ' ', 'x' x 70) } 1 .. $ROUNDS;
harmless_ok("any text may be tried as a partition's name",
	\@keys, outcomes(map { q{SELECT reclaim_explain('parts', } . text($_) . q{), reclaim_pin('parts', } . text($_) . ')' } @keys));

# The marker
my $user = session($node);
my ($deleted, @wrong) = (0);

sub write_marker
{
	my $text = shift;

	open my $file, '>:raw', "$folder/.pg_reclaim" or croak "cannot write the marker: $!";
	print {$file} $text;
	return close $file || croak "cannot write the marker: $!";
}

# Only the time may differ, or a counter that is behind.  A zero byte ends it.
sub is_ours
{
	my ($found, $ours) = @_;
	my $shape = qr/\A(.*?\nsince: )(\d{1,18})\ncounter: (\d{1,18})\nwritten: \d{1,18}(\nsite: .*)\z/s;
	my @found = ($found =~ s/\0.*//sr) =~ $shape or return 0;
	my @ours = $ours =~ $shape;

	return "@found[0, 3]" eq "@ours[0, 3]" && $found[1] == $ours[1] && $found[2] <= $ours[2];
}

my $marker = slurp_file("$folder/.pg_reclaim");
for my $round (1 .. $ROUNDS)
{
	my $damaged = mutated($marker, "\0", "\n", "\xff", '0', '9' x 18, '-', '%s%n', 'x' x 3000);

	$user->query("SELECT journal_report('files_journal', '$round', 0); SELECT journal_reclaim()");
	write_marker($damaged);
	$user->start(<<'SQL');
SELECT test.try($$SELECT reclaim_store_adopt('files')$$);
CALL reclaim_purge('files', NULL, NULL, NULL);
SELECT length(last_error) FROM reclaim.status WHERE store = 'files'
SQL
	my ($rows, $messages) = $user->reply;
	my $went = $rows =~ /^[1-9]\d*\|\d+\|0$/m ? 1 : 0;

	push @wrong, "$damaged: $rows $messages"
	  if $went != is_ours($damaged, $marker) || "$rows$messages" =~ /XX000|22021|ERROR|FATAL/;
	$marker = slurp_file("$folder/.pg_reclaim") if $went;
	$deleted += $went;
}
write_marker($marker);
$user->quit;
is_deeply(\@wrong, [], 'the purge deletes exactly when the marker is ours');
cmp_ok($deleted, '>', 0, '... which some damage leaves it');

# A journal's packed rows
sql($node, <<'SQL');
SELECT journal_create('packed', 'files');
SELECT journal_append('packed', 'a', '{add,add,update}', '{1,2,2}', '{1,300,70000}');
SELECT journal_append('packed', 'b', '{update,add,add,delete}', '{1,3,4,2}', '{5,6,7,8}', '{NULL,NULL,9,9}');
SQL
my $USE = <<'SQL';
SELECT reclaim_verify('files'), reclaim_map('packed');
SELECT journal_append('packed', 'c', '{put,put,put,commit}', '{1,3,5,0}', txs => '{NULL,NULL,NULL,9}');
SELECT journal_seal('packed');
SELECT journal_reclaim('packed'), reclaim_explain('files', 'a')
SQL
my $bucket = pack 'H*', sql($node, q{SELECT encode(shares, 'hex') FROM reclaim.journal_bucket});
my $first = sql($node, q{SELECT id FROM reclaim.object WHERE key = 'a'});

sub varint { my $n = shift; return $n < 128 ? chr $n : chr($n & 127 | 128) . varint($n >> 7) }
is( unpack('H*', $bucket),
	unpack('H*', join '', map { varint($_) } 1, 1, 2 * $first, 1, 1, 1, 2, 1, 5, 2, 1, 2, 70_300, 3, 2, 1, 6),
	'a bucket has its version, and the same bytes on every machine');

my @damage = map {
	'UPDATE reclaim.journal_bucket SET shares = '
	  . bytea(mutated($bucket, "\0", "\1", "\x80", "\xff" x 8 . "\x7f", "\xff" x 12))
} 1 .. $ROUNDS;
harmless_ok('a damaged bucket does no harm', \@damage, outcomes(map { "$_; $USE" } @damage));

@damage = map {
	'UPDATE reclaim.journal_tx_part SET records'
	  . pick(q{ = '{}'}, ' = records[2:]', ' = records[:4]', ' = ARRAY[records, records]',
		map { "[$_] = " . pick(qw(NULL -1 0 1 2 3 4 5 6 99 9223372036854775807)) } 1 .. 7)
} 1 .. $ROUNDS / 3;
harmless_ok('nor does a damaged transaction', \@damage, outcomes(map { "$_; $USE" } @damage));

done_testing();
