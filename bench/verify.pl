# reclaim_verify(): ten times the keys, in about ten times as long and the same memory.
use strict;
use warnings;

use Carp qw(croak);
use ReclaimBench;

start_server();

# Hard links, because a million inodes take minutes to make. One file is an
# orphan and one is missing, so that the store is compared twice.
sub make_store
{
	my ($store, $count) = @_;
	my $folder = make_folder();

	for my $n (0 .. $count - 1)
	{
		my $part = int($n / 1000);
		my $first = "$folder/$part/" . $part * 1000;

		if ($n % 1000)
		{
			link $first, "$folder/$part/$n" or croak "cannot link: $!";
			next;
		}
		mkdir "$folder/$part" or croak "cannot make a folder: $!";
		open my $file, '>', $first or croak "cannot write $first: $!";
		print {$file} 'x' x 10;
		close $file or croak "cannot write $first: $!";
		utime 1e9, 1e9, $first;
	}
	sql(<<"SQL");
SELECT reclaim_store_create('$store', 'directory', '$folder');
SELECT journal_create('$store', '$store');
INSERT INTO reclaim.object (bytes, created_at, store_id, dataset_id, state, key)
SELECT 10, now(), store_id, id, 'live', n / 1000 || '/' || n
FROM reclaim.dataset, generate_series(1, $count) n WHERE name = '$store';
INSERT INTO reclaim.journal_segment
SELECT o.id, o.id, 1, 1, 0, 10, d.id, true
FROM reclaim.object o JOIN reclaim.dataset d ON d.id = o.dataset_id WHERE name = '$store';
UPDATE reclaim.store_state SET live_objects = NULL
SQL
	return;
}

sub verification
{
	my $store = shift;
	my $findings;

	return {
		run => sub { $findings = sql("SELECT count(*) FROM reclaim_verify('$store')") },
		check => sub { $findings == 2 }
	};
}

my ($few, $many) = (scaled(100_000), scaled(1_000_000));
make_store('few', $few);
make_store('many', $many);
sql('VACUUM ANALYZE; CHECKPOINT');

my %seconds = measure(map { $_ => verification($_) } qw(few many));
report_ratio("verify $many keys / $few keys", @seconds{qw(many few)}, at_most => 12);
report_ratio(
	"memory for $many keys / $few keys",
	(map { peak_memory("SELECT count(*) FROM reclaim_verify('$_')") } qw(many few)),
	unit => 'MB',
	at_most => 1.1);
