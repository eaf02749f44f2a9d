# The configurations in monitoring/, through the real exporters, and the alerts
# on what they report.
use strict;
use warnings;

use Cwd qw(getcwd);
use HTTP::Tiny;
use IPC::Run;
use JSON::PP                qw(encode_json);
use List::Util              qw(uniq);
use PostgreSQL::Test::Utils qw(append_to_file run_command slurp_file);
use ReclaimTest;
use Test::More;
use YAML::XS qw(DumpFile LoadFile);

my %program = map { $_ => need_program($_) } qw(prometheus-postgres-exporter prometheus-sql-exporter promtool);
my $folder = make_folder();
my $node = start_node('main', settings => { 'pg_reclaim.enabled' => 'off', log_line_prefix => '%u ' });
my ($host, $port) = ($node->host, $node->port);
my @exporters = qw(postgres_exporter sql_exporter);
my %config = map { $_ => LoadFile("monitoring/$_.yaml") } qw(queries prometheus-sql-exporter sql_exporter prometheus);
my (%address, @processes);

END { local $? = $?; $_->kill_kill for @processes }

# Starts an exporter that connects as the role of its name.
sub start_exporter
{
	my ($name, $program, $config, $option, @options) = @_;

	sql($node, "CREATE ROLE $name LOGIN IN ROLE pg_monitor; ALTER ROLE $name SET log_statement = 'all'");
	DumpFile("$folder/$name.yaml", $config);
	$address{$name} = '127.0.0.1:' . PostgreSQL::Test::Cluster::get_free_port();
	push @processes,
	  IPC::Run::start([ $program{$program}, "--web.listen-address=$address{$name}", "$option=$folder/$name.yaml", @options ],
		'>&', "$ENV{TESTLOGDIR}/monitoring_$name.log");
	return;
}

# Returns our series and their values, named as prometheus.yaml names them.
sub scrape
{
	my $exporter = shift;
	my $rename = $config{prometheus}{scrape_configs}[0]{metric_relabel_configs}[0]{regex};
	my ($reply, %value);

	wait_until(sub { ($reply = HTTP::Tiny->new->get("http://$address{$exporter}/metrics"))->{success} }, $exporter);
	while ($reply->{content} =~ /^(\w*pg_reclaim\w*)\{(.*)\} (\S+)$/mg)
	{
		my ($name, $labels, $value) = ($1, $2, $3);
		my %label = $labels =~ /(\w+)="([^"]*)"/g;

		if ($label{col} && "$name;$label{col}" =~ /^$rename$/) { $name = "$1_$2"; }
		$labels = join ',', map { qq{$_="$label{$_}"} } grep { $label{$_} } qw(cursor datname hold store tbl topic);
		$value{"$name\{$labels}"} = $value + 0;
	}
	return \%value;
}

# Returns the same, once all queries have been tried anew.  sql_exporter runs
# them by its own clock, and has stored one answer when it starts on the next.
sub fresh_scrape
{
	my $exporter = shift;
	my $start = -s $node->logfile;
	my $tries = sub {
		my $last_label = shift;
		return scalar(() = slurp_file($node->logfile, $start) =~ /^$exporter LOG: .* AS $last_label,$/mg);
	};

	wait_until(sub { !grep { $tries->($_) < 2 } qw(store hold tbl cursor) }, 'the queries')
	  if $exporter eq 'sql_exporter';
	return scrape($exporter);
}

# Returns what each exporter reports now, as values and as promtool's steps of
# a minute: a time of reading that advances goes on doing so.
sub observe
{
	my %seen;

	for my $exporter (@exporters)
	{
		my ($first, $second) = map { fresh_scrape($exporter) } 1, 2;

		$seen{$exporter}{$_} = [ $second->{$_}, /read_time/ && $second->{$_} != $first->{$_} ? 60 : 0 ]
		  for keys %$second;
	}
	return \%seen;
}

# Asserts which alerts fire after an hour of one observation and two of another,
# with and without a second server whose exporter stays as it was.
sub alerts_are
{
	my ($before, $after, $alerts, $name) = @_;
	my @tests;

	for my $exporter (@exporters)
	{
		my ($old, $new) = map { $_->{$exporter} // {} } $before, $after;
		my (@one, @other);

		for my $series (uniq keys %$old, keys %$new)
		{
			my $values = sub { $_[0] ? sprintf('%.3f+%dx%d', @{ $_[0] }, $_[1]) : "stale _x$_[1]" };

			push @one, { series => $series, values => $values->($old->{$series}, 60) . ' ' . $values->($new->{$series}, 120) };
			push @other, { series => $series =~ s/\}/,instance="other"}/r, values => $values->($old->{$series}, 181) }
			  if $old->{$series};
		}
		my $expected = [ map { { labels => "{$_}", value => 1 } } @$alerts ];
		my $check = {
			expr => 'group by (alertname, cursor, store, view) (ALERTS{alertstate="firing"})',
			eval_time => '3h',
			exp_samples => $expected
		};
		push @tests, map { { name => $exporter, interval => '1m', input_series => $_, promql_expr_test => [$check] } }
		  \@one, [ @one, @other ];
	}

	my $file = make_folder() . '/test.yaml';
	append_to_file($file, encode_json({ rule_files => [ getcwd() . '/monitoring/alerts.yaml' ], tests => \@tests }));
	return like(join("\n", run_command([ $program{promtool}, qw(test rules), $file ])), qr/SUCCESS/, $name);
}

sub absent { my @views = @_; return [ map { qq{alertname="PgReclaimMetricsAbsent",view="$_"} } @views ] }

like(join("\n", run_command([ $program{promtool}, qw(check config monitoring/prometheus.yaml) ])),
	qr/SUCCESS: \d+ rules found/, 'Prometheus accepts its configuration');

# burningalchemist/sql_exporter is not packaged, so its file is compared instead.
for my $collector (@{ $config{sql_exporter}{collectors} })
{
	my $name = $collector->{collector_name};
	my $model = $config{queries}{$name};
	my @columns = map { [ keys %$_, map { lc $_->{usage} } values %$_ ] } @{ $model->{metrics} };
	my @labels = map { $_->[0] } grep { $_->[1] eq 'label' } @columns;

	is_deeply($collector->{queries}, [ { query_name => $name, query => $model->{query} } ], "$name: the same query");
	is_deeply(
		[ map { [ @$_{qw(metric_name type query_ref key_labels values)} ] } @{ $collector->{metrics} } ],
		[ map { [ "${name}_$_->[0]", $_->[1], $name, \@labels, [ $_->[0] ] ] } grep { $_->[1] ne 'label' } @columns ],
		"$name: the same metrics");
}

delete $config{queries}{pg_reclaim_held}{cache_seconds};
$ENV{DATA_SOURCE_NAME} = "host=$host port=$port dbname=postgres user=postgres_exporter sslmode=disable";
start_exporter('postgres_exporter', 'prometheus-postgres-exporter', $config{queries},
	qw(--extend.query-path --disable-default-metrics --disable-settings-metrics));

for my $job (@{ $config{'prometheus-sql-exporter'}{jobs} })
{
	$job->{interval} = '100ms';
	$job->{connections} = ["postgres://sql_exporter@/postgres?host=$host&port=$port&sslmode=disable"];
}
start_exporter('sql_exporter', 'prometheus-sql-exporter', $config{'prometheus-sql-exporter'}, '--config.file');

my $empty = observe();
alerts_are($empty, $empty, [], 'a database without stores raises no alert');
alerts_are({}, {}, absent(qw(status holds partitioned cursors)), 'an exporter that never worked does');

write_files(make_store($node, 'well'), '1.log');
sql($node, q{SELECT journal_create('a', 'well'); SELECT journal_report('a', '1.log', 0); CALL reclaim_run()});
my $well = observe();
alerts_are($empty, $well, [], 'a healthy store raises none');
alerts_are($well, {}, absent(qw(status holds partitioned cursors)), 'an exporter that stops does');

sql($node, 'REVOKE pg_monitor FROM postgres_exporter, sql_exporter');
alerts_are($well, observe(), absent(qw(status holds partitioned cursors)), 'so does a role that is no longer shown the stores');
sql($node, 'GRANT pg_monitor TO postgres_exporter, sql_exporter');

for my $view (qw(status holds partitioned cursors))
{
	my $name = $view =~ s/holds/oldest_holds/r;

	sql($node, "REVOKE SELECT ON reclaim.$name FROM PUBLIC");
	alerts_are($well, observe(), absent($view), "and a query of reclaim.$view that fails");
	sql($node, "GRANT SELECT ON reclaim.$name TO PUBLIC");
}

# "sick" has a file that cannot go, a long chain and a suspension.  In "idle"
# a file is condemned, and no pass comes to delete it.  "full" has
# overflowed into DEFAULT, and has long been locked out of making a partition.
# In "drifted" a column that is not tracked names a file.
write_files(make_store($node, 'sick'), '1.log/a folder', '2.log', '3.log');
write_files(make_store($node, 'idle', grace => '1 minute'), '1.log');
write_files(make_store($node, 'drifted'), 'a.png');
sql($node, <<'SQL');
CREATE TABLE untracked AS SELECT 'a.png' AS file;
SELECT gc_create('d', 'drifted'), gc_sweep_orphans('d', dry_run => false);
SELECT journal_create('b', 'sick'), journal_create('c', 'idle');
SELECT journal_report('b', '1.log', 0);
SELECT journal_report('b', '2.log', 2, bytes => 100);
SELECT journal_report('b', '3.log', 0, '{"2.log": 1}', 30);
SELECT journal_report('c', '1.log', 0);
CALL reclaim_run();
SELECT reclaim_suspend('sick');
CREATE TABLE t (id serial) PARTITION BY RANGE (id);
CREATE TABLE t_1 PARTITION OF t FOR VALUES FROM (0) TO (10);
CREATE TABLE t_rest PARTITION OF t DEFAULT;
INSERT INTO t SELECT FROM generate_series(1, 12);
SELECT reclaim_store_create('full', 'partitions', 't', options => '{"premake": 2}');
INSERT INTO reclaim.partition_setback
SELECT store_id, 'premake', 'lock', 'a lock', NULL, now() - interval '2 hours', now() FROM reclaim.partition_store;
SELECT topic_create('clicks', cursors => '{stuck,done}');
SELECT ledger_close(ledger_create('{a}', 1, 1, 'clicks'), 9, 100, closed_at => now() - interval '1 day');
SELECT cursor_ack('clicks', 'done', 1, 9);
UPDATE reclaim.topic_cursor SET moved_at = now() - interval '2 hours';
UPDATE reclaim.object SET created_at = created_at - interval '8 days',
                          condemned_at = condemned_at - interval '2 hours';
SQL
my $sick = observe();
for my $exporter (@exporters)
{
	my %value = map { s/datname="postgres",//r => $sick->{$exporter}{$_}[0] } keys %{ $sick->{$exporter} };

	is($value{'pg_reclaim_freed_bytes_total{store="well"}'}, 10, "$exporter: freed bytes");
	is($value{'pg_reclaim_live_bytes{store="sick"}'}, 130, "$exporter: live bytes");
	is($value{'pg_reclaim_held_bytes{hold="older_segment",store="sick"}'}, 30, "$exporter: held bytes");
	is($value{'pg_reclaim_cursor_backlog_entries{cursor="stuck",topic="clicks"}'}, 10, "$exporter: a backlog");
	is($value{'pg_reclaim_partitioned_default_rows{store="full",tbl="t"}'}, 3, "$exporter: rows in DEFAULT");
}
is_deeply([ sort keys %{ $sick->{sql_exporter} } ], [ sort keys %{ $sick->{postgres_exporter} } ],
	'both exporters have the same series');
alerts_are(
	$well, $sick,
	[
		'alertname="PgReclaimOverdue",store="idle"',
		'alertname="PgReclaimMentioned",store="drifted"',
		'alertname="PgReclaimCursorLag",cursor="stuck"',
		(map { qq{alertname="PgReclaim$_",store="full"} } qw(Failing LowHeadroom RowsInDefault LockedOut)),
		map { qq{alertname="PgReclaim$_",store="sick"} } qw(Overdue Failing Suspended LongHeld)
	],
	'the stores in trouble raise their alerts, and the healthy one none');

done_testing();
