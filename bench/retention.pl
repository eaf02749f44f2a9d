# What retention by time alone costs a table's writers, and what an idle pass
# costs by the number of partitions.  Commits are not flushed.
use strict;
use warnings;

use ReclaimBench;

start_server(settings => { synchronous_commit => 'off', max_locks_per_transaction => 256 });
sql('SET client_min_messages = warning');

# Daily partitions that end tomorrow
sub make_table
{
	my ($table, $days) = @_;

	return sql(<<"SQL");
CREATE TABLE $table (id uuid DEFAULT gen_random_uuid(), at timestamptz DEFAULT now(), payload text) PARTITION BY RANGE (at);
DO \$\$ BEGIN
    FOR age IN 0 .. $days - 1 LOOP
        EXECUTE format('CREATE TABLE ${table}_%s PARTITION OF $table FOR VALUES FROM (%L) TO (%L)',
                       age, current_date + 1 - age, current_date + 2 - age);
        COMMIT;
    END LOOP;
END \$\$
SQL
}

sub keep
{
	my $table = shift;

	return sql(<<"SQL");
SELECT reclaim_store_create('$table', 'partitions', '$table', options => '{"premake": 1}');
SELECT topic_create('$table', '$table', retention_time => '100 years');
CALL reclaim_run();
VACUUM ANALYZE;
CALL reclaim_run()
SQL
}

sub forget
{
	my $table = shift;
	return sql("SELECT reclaim_forget('$table'); SELECT reclaim_forget('$table')");
}

make_table($_, 10) for qw(plain kept);
keep('kept');
my %single =
  measure_statements(scaled(30_000), map { $_ => "INSERT INTO $_ (payload) VALUES (repeat('x', 200))" } qw(plain kept));
report_ratio('one-row INSERTs under retention / a plain table',
	(map { 1 / $single{$_} } qw(kept plain)), at_least => 0.99, unit => '/s');
forget('kept');

my ($few, $many) = (20, 20 + scaled(4_980));
my %idle;
for my $days ($few, $many)
{
	make_table("days$days", $days);
	keep("days$days");
	%idle = (%idle, measure($days => { run => sub { sql('CALL reclaim_run();' x 200) } }));
	forget("days$days");
}
report_ratio("200 idle passes: $many partitions / $few", @idle{ $many, $few }, at_most => 2);
