# pg_reclaim scan, on a server that has nothing of ours.
use strict;
use warnings;

use IPC::Run ();
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Cluster;
use ReclaimTest;
use ReclaimTest::Azurite;
use ReclaimTest::Garage;
use ReclaimTest::Managed qw(PASSWORD start_managed app_session install_kit program);
use Test::More;

my $managed = start_managed('managed');
my $media = make_folder('media');
my @NAMED = ('photos/a.jpg', 'photos/b c.jpg', "photos/\xc3\xa9.jpg", 'inline/x.png', 'docs/1.pdf', 'hls/1/a.ts',
	'logged.png', 'default.png');
my @ORPHANS = ('hls/2/a.ts', 'photos/old.jpg', 'tmp/"it\'s".bin');
my $SCHEMA = <<'SQL';
CREATE TABLE photo (file text DEFAULT 'default.png', caption text);
INSERT INTO photo VALUES ('photos/a.jpg'), ('photos/b c.jpg'), (U&'photos/\00e9.jpg'), ('photos/gone.jpg'), (''), (NULL);
CREATE TABLE post (body text, data jsonb, video text);
INSERT INTO post VALUES ('<img src="https://cdn.example/m/inline/x.png"> <img src="https://cdn.example/m/inline/gone.png">',
                         '{"state": "draft", "file": "docs/1.pdf"}', 'hls/1/');
CREATE TABLE log AS SELECT 'Ann removed logged.png today' AS line;
SQL

write_files($media, @NAMED, @ORPHANS, '.htaccess');
utime 1e9, 1e9, "$media/photos/old.jpg" or die "utime: $!";
sql($managed, 'CREATE DATABASE app OWNER app');
my $app = app_session($managed, 'app');
$app->query($SCHEMA);
my $database = $managed->connstr('app') . ' user=app password=' . PASSWORD;

sub scan
{
	my @arguments = @_;
	my ($status, $out, $err) = program('scan', '-d', $database, @arguments);

	return $status == 0 ? $out : "$status: $err";
}

sub listed
{
	my ($finding, @arguments) = @_;

	return [ sort map { /^$finding\t\d+\t(.*)/ } split /\n/, scan('--list', @arguments) ];
}

my $json = decode_json(scan('--json', $media));
is_deeply([ @$json{qw(orphans missing)} ], [ { objects => 3, bytes => 30 }, { objects => 2, bytes => 0 } ], 'it counts');
is_deeply(
	[ map { "$_->{tbl} $_->{source} $_->{form} $_->{matches}" } @{ $json->{sources} } ],
	[ 'public.photo file key 3', 'public.post body text 1', "public.post data ->> 'file' json 1", 'public.post video prefix 1' ],
	'it finds the sources');
is_deeply(listed('orphan', $media), \@ORPHANS, 'it lists the orphans');
is_deeply(listed('missing', $media), [qw(inline/gone.png photos/gone.jpg)], '... and the missing objects');
my $report = scan($media);
like($report, qr/ 3 +30 bytes +orphans.* 2 +missing.*by folder.* 1 +10 bytes +photos\/.*by age.* 1 +10 bytes +over a year/s,
	'the report has the garbage by folder and age');
unlike($report, qr/${\ PASSWORD}/, '... and no password');
is_deeply([ list_files($media) ], [ sort @NAMED, @ORPHANS, '.htaccess' ], 'no file has changed');
ok(!-e "$media/.pg_reclaim", '... and none is added');

# The extension says the same.
my $node = start_node('main');
sql($node, "$SCHEMA SELECT reclaim_store_create('media', 'directory', '$media')");
is( sql($node, q{SET client_min_messages = error; SELECT string_agg(source, ', ') FROM gc_discover('media') WHERE statement ~ 'gc_track'}),
	join(', ', map { $_->{source} } @{ $json->{sources} }), 'gc_discover finds the same sources');
sql($node, q{SELECT reclaim_forget('media')});
sql($node, decode_json((program('scan', '--json', '--collection=c', '-d', $node->connstr('postgres'), $media))[1])->{sql});
is(sql($node, q{SELECT key FROM gc_sweep_orphans('c') ORDER BY key COLLATE "C"}), join("\n", @ORPHANS),
	'after the SQL that it prints, a sweep finds the same orphans');
install_kit($app);
unlike($app->messages($json->{sql}), qr/ERROR/, 'the kit takes its SQL too');
is(decode_json(scan('--json', $media))->{orphans}{objects}, 3, "the kit's own tables name nothing");

# Symbolic links
symlink 'photos/old.jpg', "$media/latest.jpg" or die "symlink: $!";
symlink 'hls', "$media/videos" or die "symlink: $!";
$app->query(q{INSERT INTO log VALUES ('latest.jpg'), ('videos/2/a.ts')});
is_deeply(listed('orphan', $media), [ $ORPHANS[2] ], 'what a named link leads to is no orphan');
$app->query(q{DELETE FROM log WHERE line !~ 'Ann'});

# Buckets
for my $class (qw(ReclaimTest::Garage ReclaimTest::Azurite))
{
	my $service = $class->start;
	my ($location, $options) = $service->store_sql('s', 'media/') =~ m{'(\w+://[^']*)'.*'(\{.*\})'}s;
	my %options = %{ decode_json($options) };

	$service->put(map { "media/$_" } 'photos/a.jpg', 'photos/old.jpg');
	$service->put('other/x.jpg');
	is_deeply(listed('orphan', (map { "-o$_=$options{$_}" } keys %options), $location), ['photos/old.jpg'], $location);
	$service->stop;
}

# A standby
$managed->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby', install_path => $managed->install_path);
$standby->init_from_backup($managed, 'base', has_streaming => 1);
$standby->start;
is_deeply(listed('orphan', '-d', $standby->connstr('app'), $media), \@ORPHANS, 'a standby serves');
$standby->stop;

# What it cannot read in full
sql($managed, <<'SQL', database => 'app');
CREATE TABLE secret (file text);
ALTER TABLE post ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
SQL
$json = decode_json(scan('--json', $media));
is_deeply({ map { $_->{tbl} => $_->{reason} } @{ $json->{unread} } },
	{ 'public.post' => 'row security hides rows', 'public.secret' => 'no SELECT on it' }, 'unread tables are named');
ok(!$json->{complete}, '... and the result is not complete');
like(scan($media), qr/AT MOST.*not read in full.*public.secret/s, '... which the report says');

like(scan("$media/typo"), qr/^1: .*could not open folder/, 'a wrong folder');
like(scan('-d', $managed->connstr('typo'), $media), qr/^2: .*"typo" does not exist/, 'a wrong database');
like(scan('-d', $managed->connstr('postgres'), $media), qr/Check the database and the location/, 'an empty one');
like(scan(make_folder()), qr/has 0 objects/, 'an empty folder');

my $terminal = '';
IPC::Run::run([ qw(script -qec), "pg_reclaim scan -d '" . ($managed->connstr('app') =~ s/'//gr) . "' $media", '/dev/null' ],
	\undef, \$terminal);
like($terminal, qr/\e\[Klisting objects/, 'a terminal shows progress');
is((program('scan', '-d', $database, $media))[2], '', '... and a pipe none');

done_testing();
