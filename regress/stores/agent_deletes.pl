# pg_reclaim_agent run by hand: its command line, and its guards.
use strict;
use warnings;

use IPC::Run ();
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use ReclaimTest;
use ReclaimTest::Faults;
use ReclaimTest::Garbage;
use Test::More;

load_faults();
my $node = start_node('main', extension => 0, settings => { 'pg_reclaim.enabled' => 'off' });
my $folder = make_folder();
my $database = 'postgres';

sql($node, <<'SQL');
CREATE SCHEMA "odd @ schema";
CREATE EXTENSION pg_reclaim SCHEMA "odd @ schema";
ALTER ROLE CURRENT_USER SET search_path = "odd @ schema";
CREATE ROLE keeper LOGIN;
GRANT USAGE ON SCHEMA "odd @ schema" TO keeper;
SELECT "odd @ schema".reclaim_store_create(name, 'external', grace => '0', owner => 'keeper'),
       "odd @ schema".journal_create(name || '_journal', name)
FROM unnest('{nas,other}'::text[]) name;
SQL

# Returns its exit status, output and messages.
sub agent
{
	my @arguments = @_;

	IPC::Run::run([ 'pg_reclaim_agent', '-d', $node->connstr($database), qw(-U keeper), @arguments ],
		'>', \my $out, '2>', \my $err);
	return ($? >> 8, $out, $err);
}

sub agent_ends
{
	my ($arguments, $status, $pattern, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my @got = agent(@$arguments);

	return like("$got[0] $got[1]$got[2]", qr/^$status .*$pattern/s, $name);
}

sub release
{
	my @keys = @_;

	make_garbage($node, 'nas', $folder, \@keys, database => $database);
	return run_now($node, database => $database);
}

my @once = ('--once', 'nas', $folder);

agent_ends(['--help'], 0, qr/Usage:.*--dry-run/s, '--help');
agent_ends(['--version'], 0, qr/pg_reclaim_agent \d/, '--version');
agent_ends($_, 2, qr/--help/, "bad usage: @$_[0..0]")
  for ['nas'], [ '--batch=0', @once ], [ '--lease=1x', @once ], [ '--nonsense', @once ];
agent_ends([ 'nothing', $folder ], 1, qr/does not exist/, 'an unknown store ends even a daemon');
agent_ends([ 'nas', "$folder/nothing" ], 1, qr/could not open/, 'so does an unknown folder');

release('a', 'sub/é "quoted\" {x},y', 'NULL');
agent_ends(\@once, 1, qr/has no marker/, 'it deletes nothing from a folder without a marker');
is(sql($node, 'SELECT count(*) FROM reclaim.claims'), 0, '... and claims nothing');
agent_ends([ '--init', 'nas', $folder ], 0, qr/is the root/, "--init, time $_") for 1, 2;
agent_ends([ $_, 'other', $folder ], 1, qr/belongs to another store/, "$_ refuses another store's folder")
  for '--init', '--once';
agent_ends([ '--init', 'other', $_->[0] ], 1, qr/overlaps $_->[1]/, "--init refuses to overlap $_->[1]")
  for [ "$folder/sub", 'another store' ], [ $ENV{PG_RECLAIM_SCRATCH}, '' ],
  [ $node->data_dir . '/pg_wal', 'a PostgreSQL' ], [ $node->data_dir, 'a PostgreSQL' ];

agent_ends([ '--dry-run', 'nas', $folder ], 0, qr/a\nsub.*\nNULL\n.*delete: 3, bytes to free: 30/s,
	'--dry-run lists');
is(scalar list_files($folder), 3, '... and deletes nothing');

unlink "$folder/a";
{
	local @ENV{qw(PGHOST PGPORT PGDATABASE)} = ($node->host, $node->port, 'postgres');
	IPC::Run::run([ 'pg_reclaim_agent', @once ], '2>', \my $err);
	is($err, "pg_reclaim_agent: objects deleted: 3, bytes freed: 20, failures: 0\n",
		'--once deletes, through the PG* variables');
}
is(sql($node, 'SELECT outcome, count(*), sum(bytes) FROM reclaim.history GROUP BY 1 ORDER BY 1'),
	"deleted|2|20\nmissing|1|0", '... and reports what it found');
like(slurp_file("$folder/.pg_reclaim"), qr/^counter: 1$/m, '... and advances the marker');

make_chain($node, 'nas', $folder, [qw(z.log old/y.log x.log live.log)]);
run_now($node);
set_faults(map { [ $_ => 'ENOSPC', $folder ] } qw(create write));
agent_ends([ '-v', @once ], 0, qr{z.log\nold/y.log\nx.log\n}, 'a chain goes in one run, on a full volume');
is( join(', ', file_calls($folder, qw(unlink sync))),
	'unlink z.log, sync ., unlink old/y.log, sync old, unlink x.log, sync .',
	'... synced link by link');
set_faults();

my @verify = ('--verify', 'nas', $folder);
agent_ends(\@verify, 0, qr/problems: 0/, '--verify finds nothing in a sound store');
write_files($folder, "stray/\377", 'stray/a');
rename "$folder/live.log", "$folder/moved" or die "rename: $!";
is( join('', (agent(@verify))[ 0, 1 ]),
	"1missing\t0\tlive.log\norphan\t10\tmoved\norphan\t10\tstray/\\xff\norphan\t10\tstray/a\n",
	'... and orphans and missing files in another');
agent_ends([ '--min-age=3600', @verify ], 1, qr/problems: 1/, '... but no orphan below --min-age');
chmod 0, "$folder/stray";
agent_ends(\@verify, 1, qr/could not list/, '... and fails on a folder that it cannot read');
chmod 0755, "$folder/stray";

release('tty');
IPC::Run::run([ 'pg_reclaim_agent', '-d', $node->connstr('postgres'), @once ],
	'<pty<', \'', '>pty>', \my $screen);
like($screen, qr/\r\e\[Kobjects deleted: 1.* \.\.\.\r\e\[K/, 'a terminal shows progress');

# A copy's agent does nothing until the adoption, and then stops the original's.
release('1');
sql($node, 'CREATE DATABASE copy TEMPLATE postgres', database => 'template1');
$database = 'copy';
agent_ends(\@once, 1, qr/is suspended/, "a copy's agent is refused");
sql($node, q{SELECT reclaim_store_adopt('nas', force => true)}, database => 'copy');
agent_ends(\@once, 0, qr/taking .* over.*deleted: 1/s, '... until the copy is adopted');
$database = 'postgres';
release('2');
agent_ends(\@once, 1, qr/has adopted the store/, "then the original's agent stops");
ok(-e "$folder/2", '... and its file stays');
sql($node, q{SELECT reclaim_store_adopt('nas', force => true)});
agent_ends(\@once, 0, qr/deleted: 2/, '... until it takes the store back');

# Keys are free text to the server, so the agent keeps them inside its root.
my $outside = make_folder();
write_files($outside, 'precious');
symlink $outside, "$folder/link" or die "symlink: $!";
write_files($folder, 'good');
sql($node, "SELECT journal_append('nas_journal', '$_', '{add,delete}', '{0,0}')")
  for "$outside/precious", $outside =~ s{.*/(.*)}{../$1/precious}r, 'link/precious', '.pg_reclaim', 'good';
sql($node, q{SELECT journal_seal('nas_journal')});
run_now($node);
agent_ends(\@once, 1, qr/deleted: 1, bytes freed: 10, failures: [1-9]/, 'bad keys fail, and the rest go');
ok(-e "$outside/precious" && -e "$folder/.pg_reclaim", '... and nothing outside is touched');
is( sql($node, 'SELECT last_error, count(*) FROM reclaim.objects WHERE attempts > 0 GROUP BY 1 ORDER BY 1'),
	"could not remove the file: the key is not a path inside the store|3\n"
	  . 'could not remove the file: the key leads through, or to, a symbolic link|1',
	'... and the database shows why');

done_testing();
