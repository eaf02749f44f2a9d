# Random file names, near misses of real ones, in a real archive.  The parser
# must read each as a regular expression does, and only those that it knows go.
use strict;
use warnings;

use ReclaimTest;
use Test::More;

my $node = start_node('main', settings => { 'pg_reclaim.enabled' => 'off' });

my @compressors = qw(.gz .bz2 .xz .lz4 .lzma .lzo .zst .zstd .br);
my $hex = qr/[0-9A-F]{8}/;
my $packed = join '|', map { quotemeta } @compressors;

sub pick { my @choices = @_; return $choices[ rand @choices ] }

# (form, timeline, log, segment), or nothing
sub read_name
{
	my $name = shift;

	return if $name =~ /\A0{8}/;
	return ('history', hex $1) if $name =~ /\A($hex)\.history(?:$packed)?\z/;
	my ($timeline, $log, $number, $rest) = $name =~ /\A($hex)($hex)($hex)(.*)\z/s or return;
	my $form =
		$rest =~ /\A(?:$packed)?\z/ ? 'segment'
	  : $rest =~ /\A(?:\.partial(?:$packed)?|(?:$packed)\.partial)\z/ ? 'partial'
	  : $rest =~ /\A\.$hex\.backup(?:$packed)?\z/ ? 'label'
	  : return;
	return if hex $log >= 0x7FFFFFFF || hex $number >= 4096;
	return ($form, map { hex } $timeline, $log, $number);
}

sub real_name
{
	my $per_log = shift;
	my $timeline = sprintf '%08X', pick(0, 1, 1, 2, 0xFFFFFFFF, int rand 2**32);
	my $place = sprintf '%08X%08X', pick(0, 1, 0x7FFFFFFE, 0x7FFFFFFF, 0xFFFFFFFF, int rand 2**31),
	  pick(0, $per_log - 1, 4096, int rand $per_log, int rand $per_log);
	my $suffix = pick('', pick(@compressors));

	return $timeline . pick(".history$suffix", "$place$suffix", "$place$suffix", "$place.partial$suffix",
		"$place$suffix.partial", sprintf('%s.%08X.backup%s', $place, rand 2**20, $suffix));
}

sub mutate
{
	my $name = shift;
	my $piece = pick('', '', split(//, "0Ffg.-+ x\n%'"), "\xff", "\xc3\xa9", '0x', '.partial', '.history', '.backup', @compressors);

	substr $name, rand(length($name) + 1), pick(0, 1, 1, 8), $piece;
	return $name;
}

for my $megabytes (1, 16, 1024)
{
	my $wal = "archive$megabytes";
	my $folder = make_store($node, $wal);
	my $per_log = 4096 / $megabytes;
	my (%known, %unknown);

	srand $megabytes;
	for (1 .. 1500)
	{
		my $name = real_name($per_log);

		$name = mutate($name) for 1 .. pick(0, 1, 1, 2);
		my ($form, $timeline, $log, $number) = read_name($name);

		# A number that only smaller segments have stops the whole archive.
		next if $name =~ /\A\.*\z/ || ($number // 0) >= $per_log;
		$unknown{$name} = 1 if !$form;
		$known{$name} = join '|', $name, $form, $timeline,
		  defined $log ? ($log << 32) + ($number * $megabytes << 20) : '' if $form;
	}
	write_files($folder, keys %known, keys %unknown);
	utime 1e9, 1e9, map { "$folder/$_" } keys %known;
	sql($node, "SELECT wal_create('$wal', '$wal', format => 'postgres', segment_size => '$megabytes MB')");
	sql($node, "CALL reclaim_run('$wal')");

	cmp_ok(scalar(keys %$_), '>', 120, "$megabytes MB: enough names") for \%known, \%unknown;
	is_deeply(
		[ split /\n/, sql($node, "SELECT key, form, timeline, first_lsn - '0/0' FROM reclaim.wal_files WHERE wal = '$wal' ORDER BY 1") ],
		[ @known{ sort keys %known } ], "$megabytes MB: names are read as the model reads them");

	sql($node, "SELECT wal_retain_lsn('$wal', 'far ahead', '7FFFFFFE/FFFFFFFF')");
	sql($node, "CALL reclaim_run('$wal')");
	my %there = map { $_ => 1 } list_files($folder);
	is_deeply([ grep { !$there{$_} } keys %unknown, grep { /history/ } keys %known ], [],
		"$megabytes MB: unknown and history files stay");
	cmp_ok(scalar(grep { !$there{$_} } keys %known), '>', 80, "$megabytes MB: others go");
}

done_testing();
