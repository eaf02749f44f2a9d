# More objects than one batch holds.  The purge marks a batch while the one
# before it goes, which must upset neither the brake, nor the order, nor the
# record of what went.
use strict;
use warnings;

use ReclaimTest;
use Test::More;

my $FILES = 9000;
my $node = start_node('main', settings => { 'pg_reclaim.enabled' => 'off' });
my $folder = make_store($node, 'files', options => '{"max_deletes_per_day": 4500}');

sub purge { return sql($node, 'CALL reclaim_run(NULL, NULL, NULL, NULL)') }

# Most files were never written, which is quicker.  8502 must outlive 8500,
# which ends the first batch after the brake, and cannot be deleted.
write_files($folder, 1, 4000, 4001, 4501, '8500/a folder', 8502, 9000);
sql($node, <<"SQL");
SELECT journal_create('j', 'files');
SELECT count(journal_report('j', n::text, (n = 8500)::int,
                            CASE n WHEN 8502 THEN '{"8500": 1}' ELSE '{}' END::jsonb))
FROM generate_series(1, $FILES) n;
SQL

is(purge(), '4500|30|0', 'the brake stops the purge in its second batch');
is(sql($node, q{SELECT count(*) FROM reclaim.objects WHERE state = 'deleting'}),
	0, 'and nothing beyond it is marked');

sql($node, <<'SQL');
SELECT reclaim_alter('files', 'max_deletes_per_day', NULL);
SELECT count(journal_report('j', 'more' || n, 0)) FROM generate_series(1, 4000) n;
SQL
is(purge(), '8498|20|1', 'all the rest goes but a failure and its follower');
is_deeply([ list_files($folder) ], [ '8500/a folder', 8502 ], 'those two are left');
is(sql($node, 'SELECT count(*), count(DISTINCT key) FROM reclaim.history'),
	'12998|12998', 'each is recorded once');

done_testing();
