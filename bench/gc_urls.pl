# Tracking the URLs in HTML.
use strict;
use warnings;

use ReclaimBench;

start_server(settings => { synchronous_commit => 'off' });
my $folder = make_folder();
my $rows = scaled(5_000);

sql(<<"SQL");
SET client_min_messages = warning;
CREATE FUNCTION html(n int, images int) RETURNS text IMMUTABLE LANGUAGE sql AS \$\$
SELECT string_agg(format('<p>%s <a href="/pages/%s">More</a></p><img src="https://cdn.example/media/%s/%s.jpg" alt="">',
                         (SELECT string_agg(left(md5((n * w + i)::text), 2 + w % 8), ' ') FROM generate_series(1, 300) w), i, n, i), '')
FROM generate_series(1, images) i \$\$;
CREATE TABLE sample AS SELECT n, html(n, 5) AS body FROM generate_series(1, $rows) n;
ALTER TABLE sample ADD PRIMARY KEY (n);
CREATE TABLE plain (id serial PRIMARY KEY, body text);
CREATE TABLE tracked (LIKE plain INCLUDING ALL);
SELECT reclaim_store_create('files', 'directory', '$folder'), gc_create('c', 'files');
SELECT gc_track('c', 'tracked', 'body', urls => '{https://cdn.example/media/}');
SELECT gc_expect('c', array_agg('old' || n), '0') FROM generate_series(1, 10000) n;
SELECT count(*) FROM gc_reclaim();
CREATE TABLE long AS SELECT images, repeat(html(1, 5), images / 5) AS body FROM unnest('{5000,50000}'::int[]) images;
VACUUM ANALYZE
SQL

my %insert = measure_statements(scaled(2_000),
	map { $_ => "\\set n random(1, $rows)\nINSERT INTO $_ (body) SELECT body || ' ' FROM sample WHERE n = :n" } qw(plain tracked));
report_ratio('INSERTs of 10 kB of HTML a second: tracked / plain', (map { 1 / $_ } @insert{qw(tracked plain)}),
	unit => '/s', at_least => 0.8);

my $OURS = q{reclaim.url_keys(body, '{https://cdn.example/media/}')};
sub query { my $sql = shift; return { run => sub { sql($sql) }, check => sub {1} } }

my %extract = measure(
	ours => query("SELECT sum(cardinality($OURS)) FROM sample"),
	regexp => query(q{SELECT count(*) FROM sample, regexp_matches(body, 'https://cdn\.example/media/([^"''?#\s)<>]+)', 'g')}));
report_ratio('regexp_matches / url_keys', @extract{qw(regexp ours)}, at_least => 5);

my %long = measure(map { $_ => query("SELECT cardinality($OURS) FROM long WHERE images = $_") } 5_000, 50_000);
report_ratio('url_keys of 100 MB / of 10 MB', @long{ 50_000, 5_000 }, at_most => 12);

my %fetch = measure(map { $_ => query("SELECT get_byte(textsend(body), 0) FROM long WHERE images = $_") } 5_000, 50_000);
report_ratio('... only fetching and copying the values', @fetch{ 50_000, 5_000 });
