# The queries in monitoring/, through the real exporter, and the alerts on what
# it reports.
use strict;
use warnings;

use Cwd qw(getcwd);
use HTTP::Tiny;
use IPC::Run;
use PostgreSQL::Test::Utils qw(append_to_file run_command);
use ReclaimTest;
use Test::More;

my $exporter = need_program('prometheus-postgres-exporter');
my $promtool = need_program('promtool');
my $node = start_node('main', settings => { 'pg_reclaim.enabled' => 'off' });

# "sick" has a file that cannot go, a long chain and a suspension.
write_files(make_store($node, 'well'), '1.log');
write_files(make_store($node, 'sick'), '1.log/a folder', '2.log', '3.log');
sql($node, <<'SQL');
CREATE ROLE watcher LOGIN IN ROLE pg_monitor;
SELECT journal_create('a', 'well'), journal_create('b', 'sick');
SELECT journal_report('a', '1.log', 0);
SELECT journal_report('b', '1.log', 0);
SELECT journal_report('b', '2.log', 2, bytes => 100);
SELECT journal_report('b', '3.log', 0, '{"2.log": 1}', 30);
CALL reclaim_run();
SELECT reclaim_suspend('sick');
UPDATE reclaim.object SET created_at = created_at - interval '8 days',
                          condemned_at = condemned_at - interval '2 hours';
SQL

my $address = '127.0.0.1:' . PostgreSQL::Test::Cluster::get_free_port();
local $ENV{DATA_SOURCE_NAME} = $node->connstr('postgres') . ' user=watcher sslmode=disable';
my $process = IPC::Run::start(
	[
		$exporter, "--web.listen-address=$address",
		'--disable-default-metrics', '--disable-settings-metrics',
		'--extend.query-path=monitoring/queries.yaml'
	],
	'>&', \my $log);
my $reply;
my $answered = eval {
	wait_until(sub { ($reply = HTTP::Tiny->new->get("http://$address/metrics"))->{success} },
		'the exporter');
};
$process->kill_kill;
ok($answered, 'the exporter answers') or diag $log;

my %metric = map { s/datname="postgres",|server="[^"]*",//gr } $reply->{content} =~ /^(pg_reclaim\S+) (\S+)$/mg;
is($metric{'pg_reclaim_freed_bytes_total{store="well"}'}, 10, 'freed bytes');
is($metric{'pg_reclaim_live_bytes{store="sick"}'}, 130, 'live bytes');
is($metric{'pg_reclaim_held_bytes{hold="older_segment",store="sick"}'}, 30, 'held bytes');

# Let those values stand for two hours, and see which alerts fire.
my $test = make_folder() . '/alerts_test.yaml';
my $series = join '', map { "  - {series: '$_', values: '$metric{$_}+0x120'}\n" } sort keys %metric;
my $firing = join '',
  map { qq[    - {labels: '{alertname="PgReclaim$_",store="sick"}', value: 1}\n] }
  qw(Overdue Failing Suspended LongHeld);
append_to_file($test, <<"YAML");
rule_files: ['@{[ getcwd() ]}/monitoring/alerts.yaml']
tests:
- interval: 1m
  input_series:
$series
  promql_expr_test:
  - expr: count by (alertname, store) (ALERTS{alertstate="firing"})
    eval_time: 2h
    exp_samples:
$firing
YAML
like(join("\n", run_command([ $promtool, qw(test rules), $test ])),
	qr/SUCCESS/, 'all four alerts fire for the sick store, and none for the other');

done_testing();
