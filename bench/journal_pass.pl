# What a pass over a journal costs, by the journal's size and by its garbage.
use strict;
use warnings;

use ReclaimBench;

start_server(settings => { maintenance_work_mem => '4MB', work_mem => '4MB' });
sql('SET client_min_messages = warning');

# With $cancelled set, each segment is garbage.
sub fill
{
	my ($segments, $cancelled) = @_;
	my $folder = make_folder();

	sql(<<"SQL");
DROP EXTENSION pg_reclaim;
CREATE EXTENSION pg_reclaim;
SELECT reclaim_store_create('files', 'directory', '$folder', grace => '0');
SELECT journal_create('j', 'files');
DO \$\$ BEGIN
    FOR n IN 1 .. $segments LOOP
        PERFORM journal_report('j', n::text, 1, jsonb_build_object(n::text, $cancelled));
        IF n % 100 = 0 THEN SET LOCAL synchronous_commit = off; COMMIT; END IF;
    END LOOP;
END \$\$;
VACUUM ANALYZE
SQL
	return;
}

my ($few, $many) = (1_000, scaled(1_000_000));
my %idle;
for my $segments ($few, $many)
{
	fill($segments, 0);
	my %seconds = measure(idle => { run => sub { sql('CALL reclaim_run();' x 200) } });
	$idle{$segments} = $seconds{idle};
}
report_ratio("200 idle passes: $many segments / $few", @idle{ $many, $few }, at_most => 2);
report_figure("explain $many segments, 4 MB allowed: memory",
	peak_memory(q{SELECT count(*) FROM reclaim_explain('files')}), unit => 'MB');

my ($little, $much) = (scaled(5_000), scaled(50_000));
my %garbage = measure(
	map {
		my $segments = $_;
		$segments => {
			setup => sub { fill($segments, 1) },
			run => sub { sql('CALL reclaim_run()') },
			check => sub { sql('SELECT count(*) FROM reclaim.history') == $segments }
		}
	} $little,
	$much);
report_ratio("a pass with garbage: $much segments / $little",
	@garbage{ $much, $little }, at_most => 12);

fill($much * 4, 1);
report_figure('reclaim and purge ' . $much * 4 . ' segments: memory',
	peak_memory('SELECT count(*) FROM journal_reclaim()', 'CALL reclaim_run()'), unit => 'MB');
