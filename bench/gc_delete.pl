# The memory of one large DELETE on a tracked table.
use strict;
use warnings;

use ReclaimBench;

# The compiler's own memory would count for the larger statement alone.
start_server(settings => { jit => 'off' });
my $folder = make_folder();

sql(<<"SQL");
SET client_min_messages = warning;
CREATE TABLE doc (file text);
SELECT reclaim_store_create('files', 'directory', '$folder'), gc_create('c', 'files'), gc_track('c', 'doc', 'file')
SQL

sub memory_for
{
	my $rows = shift;

	sql("INSERT INTO doc SELECT 'file' || n FROM generate_series(1, $rows) n");
	return peak_memory('DELETE FROM doc');
}

my ($few, $many) = (scaled(100_000), scaled(10_000_000));
my $baseline = memory_for($few);
report_ratio("memory to DELETE $many rows / $few rows", memory_for($many), $baseline, unit => 'MB');
