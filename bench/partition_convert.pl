# Converting a table to a partitioned one, while pgbench reads and writes it.
use strict;
use warnings;

use Carp       qw(croak);
use List::Util qw(max);

use ReclaimBench;

my $rows = scaled(10_000_000);
my $folder = make_folder();

start_server();
sql(<<"SQL");
SET client_min_messages = warning;
CREATE TABLE events (id bigserial, at timestamptz NOT NULL DEFAULT now(), n int NOT NULL DEFAULT 0);
INSERT INTO events SELECT FROM generate_series(1, $rows);
ALTER TABLE events ADD PRIMARY KEY (id);
VACUUM ANALYZE events;
CHECKPOINT
SQL

sub files_of
{
	return sql("SELECT pg_relation_filenode('$_[0]'), pg_relation_filenode('$_[1]')");
}

# Runs the work once the clients are writing.  Returns how many statements they
# ran, and the seconds of the slowest.  pgbench fails if any statement does.
sub under_pgbench
{
	my ($name, $seconds, $work) = @_;
	my $last = sql('SELECT max(id) FROM events');
	my @scripts = (
		'INSERT INTO events DEFAULT VALUES',
		'UPDATE events SET n = n + 1 WHERE id = :id',
		'SELECT * FROM events WHERE id = :id');
	my ($count, $longest) = (0, 0);

	for my $n (0 .. $#scripts)
	{
		open my $script, '>', "$folder/$n.sql" or croak "cannot write a script: $!";
		print {$script} "\\set id random(1, $rows)\n$scripts[$n]\n";
		close $script or croak "cannot write a script: $!";
	}
	open my $clients, '-|', qw(pgbench -n -c 4 -M prepared -l), "--log-prefix=$folder/$name", "-T$seconds",
	  map { "-f$folder/$_.sql" } 0 .. $#scripts
	  or croak "cannot start pgbench: $!";
	1 while sql('SELECT max(id) FROM events, pg_sleep(0.01) WHERE id > ' . $last) eq '';
	$work->();
	sql(q{SELECT count(*) FROM pg_stat_activity WHERE application_name = 'pgbench'}) == 4
	  or croak 'the clients ended before the work did';
	() = <$clients>;
	close $clients or croak 'a statement failed';

	local @ARGV = glob "$folder/$name.*";
	while (<<>>)
	{
		$count++;
		$longest = max($longest, (split)[2] / 1e6);
	}
	return ($count, $longest);
}

my $files = files_of('events', 'events_pkey');
my $seconds;
my (undef, $usual) = under_pgbench('alone', 5, sub { });
my ($count, $longest) = under_pgbench('converting', 10,
	sub { $seconds = seconds(sub { sql(q{CALL partition_convert('events', 'id', '1000000')}) }) });

files_of('events_first', 'events_pkey_first') eq $files or croak 'the rows were copied';
report_figure("convert $rows rows: none copied, none of $count statements failed", $seconds);
report_figure('longest statement meanwhile', $longest, at_most => 0.1);
report_figure('longest statement with no conversion', $usual);
