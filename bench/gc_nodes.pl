# Three servers on one machine: the pause, and collection against one server.
use strict;
use warnings;

use ReclaimBench;

start_server();
my %nodes = map { $_ => ReclaimBench::start_child(
	qw(scripts/with-server --create-extension -c fsync=on -c shared_buffers=256MB -c pg_reclaim.enabled=off),
	'sh', '-c', 'echo "$PGHOST:$PGPORT"; cat') } qw(east west);
my %address = (hub => [ @ENV{qw(PGHOST PGPORT)} ], map { $_ => [ readline($nodes{$_}{out}) =~ /(.*):(\d+)/ ] } keys %nodes);

sub on
{
	my ($server, $sql) = @_;
	my $connect = sub { "\\c $ENV{PGDATABASE} $ENV{PGUSER} @{ $address{ $_[0] } }\nSET client_min_messages = warning;\n" };

	return sql($connect->($server) . "$sql;\n" . $connect->('hub'));
}

# Spreads $count references over the servers, of which the hub is the first.
sub set_up
{
	my ($count, @servers) = @_;
	my $folder = make_folder();

	for my $n (reverse 0 .. $#servers)
	{
		my $create = $n ? q{gc_create('c')} : qq{reclaim_store_create('files', 'directory', '$folder', grace => '0'), gc_create('c', 'files')};

		on($servers[$n], <<"SQL");
DROP EXTENSION pg_reclaim CASCADE;
DROP TABLE IF EXISTS doc;
CREATE EXTENSION pg_reclaim;
CREATE TABLE doc AS SELECT n::text AS file FROM generate_series(1, $count) n WHERE n % ${\ scalar @servers} = $n;
CREATE INDEX ON doc (file);
SELECT $create, gc_track('c', 'doc', 'file')
SQL
	}
	sql("SELECT gc_node_add('c', '$_')") for @servers[ 1 .. $#servers ];
	return $folder;
}

sql('CREATE EXTENSION postgres_fdw');
sql(sprintf q{CREATE SERVER %s FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '%s', port '%s', dbname '%s');
    CREATE USER MAPPING FOR CURRENT_USER SERVER %s}, $_, @{ $address{$_} }, $ENV{PGDATABASE}, $_)
  for keys %nodes;

sub pause
{
	my ($count, $runs) = @_;

	set_up($count, qw(hub east west));
	return median(map { sql(q{CALL gc_stop_the_universe('c', '1 s'); SELECT max(extract(epoch FROM pause)) FROM reclaim.pauses}) } 1 .. $runs);
}
my ($few, $many) = (scaled(10_000), scaled(1_000_000));
my ($short, $long) = (pause($few, 5), pause($many, $ENV{BENCH_RUNS} || 3));
report_figure("the pause with $many objects", $long, at_most => 0.1);
report_ratio("the pause with $many objects / with $few", $long, $short, at_most => 2);

my $files = scaled(20_000);

sub contender
{
	my @servers = @_;

	return {
		setup => sub {
			my $folder = set_up($files, @servers);

			# Empty files, so that the disk's time does not hide ours
			run_program('sh', '-c', "cd '$folder' && seq $files | xargs touch");
			on($_, 'DELETE FROM doc') for @servers;
			return $folder;
		},
		run => sub { sql('CALL reclaim_run()') },
		check => sub { my @files = glob "$_[0]/*"; !@files }
	};
}
my %seconds = measure(one => contender('hub'), three => contender(qw(hub east west)));
report_ratio("collect $files files: three nodes / one", @seconds{qw(three one)}, at_most => 3);

ReclaimBench::end_child($_) for values %nodes;
