# Dropping half of a table's partitions: a topic against pg_partman's retention.
use strict;
use warnings;

use Carp       qw(croak);
use List::Util qw(max);

use ReclaimBench;
use ReclaimProbe;

my $half = scaled(500);
my $READER_SECONDS = 2;
my %longest;

start_server(settings => { max_locks_per_transaction => 1024 });
my $has_partman = sql(q{SELECT count(*) FROM pg_available_extensions WHERE name = 'pg_partman'});
sql('CREATE SCHEMA partman; CREATE EXTENSION pg_partman SCHEMA partman') if $has_partman;

# The table has 2 * $half daily partitions up to today's, with ten rows in each.
# Each run puts back the older half.
sub add_days
{
	my ($oldest, $newest) = @_;

	return sql(<<"SQL");
SELECT format('CREATE TABLE %I PARTITION OF events FOR VALUES FROM (%L) TO (%L)',
              'events_p' || to_char(current_date - n, '@{[ name_format() ]}'),
              current_date - n, current_date - n + 1)
FROM generate_series($oldest, $newest, -1) n \\gexec
INSERT INTO events (at) SELECT current_date - n
FROM generate_series($oldest, $newest, -1) n, generate_series(1, 10)
SQL
}

sub is_partman_4
{
	return sql(q{SELECT extversion LIKE '4.%' FROM pg_extension WHERE extname = 'pg_partman'}) eq 't';
}

sub name_format { return is_partman_4() ? 'YYYY_MM_DD' : 'YYYYMMDD' }

sql(<<'SQL');
SET client_min_messages = error;
SET synchronous_commit = off;
CREATE TABLE events (id bigserial, at timestamptz NOT NULL DEFAULT now(), PRIMARY KEY (id, at))
    PARTITION BY RANGE (at)
SQL
sql(<<"SQL") if $has_partman;
SELECT partman.create_parent(p_parent_table => 'public.events', p_control => 'at',
                             p_interval => '1 day', p_premake => 1, p_start_partition => current_date::text,
                             p_type => '@{[ is_partman_4() ? 'native' : 'range' ]}')
SQL
add_days($half - 1, $has_partman ? 1 : -1);

# A reader of the whole table that stays for a while
sub start_reader
{
	## no critic (RequireBriefOpen)
	open my $reader, '-|', qw(psql -XAtq -c),
	  "SELECT count(*) FROM events; SELECT pg_sleep($READER_SECONDS)"
	  or croak "cannot start psql: $!";
	## use critic
	1 while sql(q{SELECT count(*) FROM pg_stat_activity, pg_sleep(0.01)
	              WHERE wait_event = 'PgSleep' AND query LIKE 'SELECT count(*) FROM events%'}) == 0;
	return $reader;
}

sub contender
{
	my ($name, $prepare, $drop, $finish, $with_reader) = @_;

	return $name => {
		setup => sub {
			sql('SET synchronous_commit = off');
			add_days(2 * $half - 1, $half);
			sql("$prepare; RESET synchronous_commit; CHECKPOINT");
			return (start_probe('INSERT INTO events DEFAULT VALUES'),
				$with_reader ? start_reader() : ());
		},
		run => sub { sql($drop) },
		check => sub {
			$longest{$name} = max($longest{$name} // 0, stop_probe(shift));
			sql($finish);
			return sql('SELECT current_date - min(at)::date FROM events') == $half - 1;
		}
	};
}

# Both keep the newer half by its age.
my @ours = (<<"SQL", q{CALL reclaim_run('events')}, q{SELECT reclaim_forget('events'), reclaim_forget('events')});
SELECT reclaim_store_create('events', 'partitions', 'events', '0', '{"wait_for_snapshots": false}');
SELECT topic_create('events', 'events', cursors => '{c}', id_column => 'id',
                    retention_time => now() - (current_date - $half + 1.5 * interval '1 day'));
SELECT cursor_ack('events', 'c', topic_horizon('events'))
SQL
my @partman = (
	'SELECT',
	"SELECT partman.drop_partition_time('public.events',
	        now() - (current_date - $half + 1.5 * interval '1 day'), p_keep_table => false)",
	'SELECT');

my %seconds = measure(contender(ours => @ours), $has_partman ? contender(partman => @partman) : ());
my $what = "drop $half of @{[ 2 * $half ]} partitions";
if ($has_partman)
{
	report_ratio("$what / pg_partman", @seconds{qw(ours partman)}, at_most => 1);
}
else
{
	report_figure($what, $seconds{ours});
}

# These wait on the clock, so one run of each is enough.
my %behind = (
	contender('ours, behind a reader', @ours, 1),
	$has_partman ? contender('partman, behind a reader', @partman, 1) : ());
for my $each (values %behind)
{
	my @state = $each->{setup}->();

	$each->{run}->();
	$each->{check}->(@state) or croak 'the partitions were not dropped behind the reader';
}
report_figure("longest INSERT: $_", $longest{$_}, /^ours/ ? (at_most => 0.1) : ())
  for sort keys %longest;
