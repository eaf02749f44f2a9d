# Writing to a tracked table, against a plain one, a foreign key and a counter.
use strict;
use warnings;

use ReclaimBench;

start_server(allows_snapshot => 1, settings => { synchronous_commit => 'off' });
my $rows = scaled(100_000);
my $singles = scaled(8_000);
my $folder = make_folder();
my @tables = qw(plain tracked keyed counted);

sql("CREATE TABLE $_ (id serial PRIMARY KEY, file text, note int); CREATE INDEX ON $_ (file)") for @tables;
sql(<<"SQL");
SELECT reclaim_store_create('files', 'directory', '$folder'), gc_create('c', 'files'), gc_track('c', 'tracked', 'file');
CREATE TABLE object (key text PRIMARY KEY, count int DEFAULT 0);
INSERT INTO object SELECT 'file' || n FROM generate_series(1, $rows) n;
ALTER TABLE keyed ADD FOREIGN KEY (file) REFERENCES object;
CREATE FUNCTION count_it() RETURNS trigger LANGUAGE plpgsql
AS 'BEGIN UPDATE object SET count = count + 1 WHERE key = NEW.file; RETURN NULL; END';
CREATE TRIGGER count_it AFTER INSERT ON counted FOR EACH ROW EXECUTE FUNCTION count_it();
-- A collection in use has fences to look among.
SELECT gc_expect('c', array_agg('old' || n), '0') FROM generate_series(1, $rows / 10) n;
SELECT count(*) FROM gc_reclaim();
VACUUM ANALYZE
SQL

sub empty
{
	my $table = shift;

	sql("TRUNCATE $table; TRUNCATE reclaim.gc_queue");
	return;
}
sub fill { my $table = shift; return sql("INSERT INTO $table (file) SELECT 'file' || n FROM generate_series(1, $rows) n") }

sub contenders
{
	my ($setup, $run, @names) = @_;
	my %contenders;

	for my $table (@names)
	{
		$contenders{$table} = { setup => sub { $setup->($table) }, run => sub { $run->($table) } };
	}
	return %contenders;
}

my %single = measure_statements($singles,
	map { $_ => "\\set n random(1, $rows)\nINSERT INTO $_ (file) VALUES ('file' || :n)" } @tables);
my %bulk = measure(contenders(\&empty, \&fill, @tables));
my %label = (tracked => 'tracked', keyed => 'foreign key', counted => 'counting trigger');
for my $table (qw(tracked keyed counted))
{
	report_ratio("single-row INSERTs a second: $label{$table} / plain",
		(map { 1 / $_ } @single{ $table, 'plain' }),
		unit => '/s', $table eq 'tracked' ? (at_least => 0.9) : ());
}
for my $table (qw(tracked keyed counted))
{
	report_ratio("INSERT of $rows rows: $label{$table} / plain",
		@bulk{ $table, 'plain' }, $table eq 'tracked' ? (at_most => 1.5) : ());
}

my %update = measure(
	contenders(sub { empty($_[0]); fill($_[0]) }, sub { sql("UPDATE $_[0] SET note = 1") }, qw(plain tracked)));
report_ratio('UPDATE of another column: tracked / plain', @update{qw(tracked plain)});
