# The database's owner can dump it.  What a restore does not bring back suspends
# its own dataset and nothing else, also after adoption, and has a way out.
use strict;
use warnings;

use Carp                    qw(croak);
use File::Copy              qw(copy);
use IPC::Run                qw(run);
use PostgreSQL::Test::Utils qw(run_command slurp_file);
use ReclaimTest;
use ReclaimTest::Garbage qw(run_now);
use ReclaimTest::Whole;
use ReclaimTest::Release;
use Test::More;

my %quiet = (settings => { 'pg_reclaim.enabled' => 'off', log_statement => 'none' }, extension => 0);
my $old = start_node('old', %quiet);
my $new = start_node('new', %quiet, preload => 1);
my $SUSPENDED = q{SELECT store, suspension FROM reclaim.status WHERE suspension IS NOT NULL ORDER BY 1};
my $FAILING = q{SELECT store, last_error FROM reclaim.status WHERE failures > 0 ORDER BY 1};
my $whole;

sub empty
{
	my ($node, $role) = @_;

	return sql($node,
		'DROP DATABASE postgres WITH (FORCE); DROP ROLE IF EXISTS regress_owner; CREATE DATABASE postgres;'
		  . ($role ? 'CREATE ROLE regress_owner' : ''),
		database => 'template1');
}

# Whole's database, given to regress_owner
sub make_original
{
	empty($old);
	sql($old, 'CREATE EXTENSION pg_reclaim');
	$whole = ReclaimTest::Whole->new($old);
	return sql($old, 'ALTER DATABASE postgres OWNER TO regress_owner');
}

# Returns the dump's path, and what pg_dump complained of.
sub try_dump
{
	my @options = @_;
	my $dump = make_folder() . '/dump';

	run([ qw(pg_dump --no-sync -f), $dump, @options, $old->connstr('postgres') ], '2>', \my $errors);
	return ($dump, $errors);
}

# Dumps as the owner, restores in place of the last copy, and returns the warnings.
sub restore
{
	my ($dump_options, @options) = @_;
	my ($dump, $errors) = try_dump('-U', 'regress_owner', @$dump_options);
	my @program = (grep { /^-F[cd]$/ } @$dump_options) ? qw(pg_restore -e) : qw(psql -Xq -v ON_ERROR_STOP=1);

	croak $errors if $errors;
	empty($new, !grep { $_ eq '--no-owner' } @options, @$dump_options);
	run([ @program, '-d', $new->connstr('postgres'), @options, $program[0] eq 'psql' ? '-f' : (), $dump ],
		'>', \my $output, '2>', \$errors)
	  or croak $errors;
	return $errors;
}

sub adopt
{
	return sql($new, <<'SQL');
SELECT reclaim_store_adopt(store, force => true) FROM reclaim.stores;
SELECT reclaim_store_adopt(dataset) FROM reclaim.datasets WHERE store IS NULL;
SQL
}

sub read_every_view
{
	return sql($new, <<'SQL');
SELECT format('SELECT count(v::text) FROM %s v', oid::regclass) FROM pg_class
WHERE relnamespace = 'reclaim'::regnamespace AND relkind = 'v' \gexec
SQL
}

sub uploads
{
	return join ' ', @{ $whole->files->{uploads} };
}

# What the owner of a database gains
sql($old, 'CREATE ROLE regress_boss LOGIN; ALTER DATABASE postgres OWNER TO regress_boss; CREATE EXTENSION pg_reclaim');
is((try_dump(qw(-U regress_boss)))[1], '', 'the owner can dump right after CREATE EXTENSION');
is(sql($old, <<'SQL'), "installation\nledger\nrewrite_change", '... but cannot read passwords or rows, or write');
SELECT relname FROM pg_class WHERE relnamespace = 'reclaim'::regnamespace AND relkind IN ('r', 'S')
AND (NOT has_any_column_privilege('regress_boss', oid, 'SELECT')
     OR has_table_privilege('regress_boss', oid, 'INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER'))
ORDER BY 1
SQL
is(sql($old, <<'SQL'), '', 'no column of ours has a type that refuses a missing name');
SELECT attrelid::regclass, attname FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
WHERE relnamespace = 'reclaim'::regnamespace AND relkind = 'r' AND attnum > 0
AND atttypid::regtype::text ~ '^(reg|oid)'
SQL
sql($old, q{SELECT ledger_create('{a}', 1, 1, password => 'sesame'); CREATE ROLE regress_stranger});
like((try_dump(qw(-U regress_boss)))[1], qr/permission denied to dump the password of ledger 1/,
	"another role's password fails the dump, as its table would");
sql_fails($old, "SET ROLE regress_stranger; SELECT reclaim.${_}_rows()", '42501', qr/permission denied/,
	"a stranger cannot list $_")
  for qw(dumped_ledger dumped_table gc_dumped_table);
sql($old, 'GRANT pg_read_all_data TO regress_boss');
is((try_dump(qw(-U regress_boss)))[1], '', '... unless the owner may read everything');

for my $way ([ [qw(-Fd -j2)], '-j2' ], [ [qw(--rows-per-insert=10 --no-acl)] ])
{
	make_original();
	is(restore(@$way), '', "the owner's dump with @{ $way->[0] } restores");
	is(sql($new, 'SELECT ledger_password(3)'), '\x736573616d65', '... with its passwords');
	adopt();
	$whole->finish_ok($new, 'once adopted, it');
}

# Without the roles
make_original();
my $files = $whole->files;
like(restore(['-Fc'], qw(--no-owner --no-acl --verbose)), qr/role regress_owner, which does not exist/,
	'a restore without the owner role warns');
is(sql($new, 'SELECT count(*), count(owner) FROM reclaim.stores'), '7|0', '... and has every store');
adopt();
is(sql($new, q{SELECT count(*) FROM reclaim.status WHERE suspension ~ '^owner: .* did not exist'}),
	7, '... suspended, even once adopted');
is(sql($new, q{SELECT count(*) FROM reclaim.datasets WHERE suspension IS NULL}), 0, '... as is every dataset');
ok(read_every_view(), '... and the views work');
sql($new, q{INSERT INTO app.photo VALUES (9, 'kept', '{}'); DELETE FROM app.photo WHERE id = 9});
sql($new, 'SELECT journal_reclaim(), gc_reclaim(), topic_reclaim(); CALL reclaim_run()');

my $folder = make_store($new, 'fresh');
write_files($folder, 'garbage');
sql($new, q{SELECT journal_create('fresh_journal', 'fresh'); SELECT journal_report('fresh_journal', 'garbage', 0)});
sql($new, 'ALTER SYSTEM SET pg_reclaim.enabled = on; SELECT pg_reload_conf()');
wait_for_files($folder);
sql($new, 'ALTER SYSTEM RESET pg_reclaim.enabled');
$new->restart;
sql($new, q{SELECT reclaim_forget('fresh_journal'), reclaim_forget('fresh')});
is(sql($new, q{SELECT count(*) FROM reclaim.objects WHERE state = 'condemned'}),
	sql($old, q{SELECT count(*) FROM reclaim.objects WHERE state = 'condemned'}),
	'the worker serves another store, and leaves these');

sql($new, <<'SQL');
CREATE ROLE regress_owner;
ALTER SCHEMA app OWNER TO regress_owner;
ALTER SCHEMA site OWNER TO regress_owner;
ALTER FUNCTION app.hook OWNER TO regress_owner;
SELECT format('ALTER TABLE %s OWNER TO regress_owner', oid::regclass) FROM pg_class
WHERE relnamespace::regnamespace::text IN ('app', 'site') AND relkind IN ('r', 'p') \gexec
SELECT format('ALTER LARGE OBJECT %s OWNER TO regress_owner', oid) FROM pg_largeobject_metadata \gexec
SELECT reclaim_alter(store, 'owner', 'regress_owner') FROM reclaim.stores WHERE owner IS NULL;
SELECT reclaim_alter(dataset, 'owner', 'regress_owner') FROM reclaim.datasets WHERE owner IS NULL;
SELECT ledger_set_owner(ledger, 'regress_owner') FROM reclaim.ledgers WHERE owner IS NULL;
SQL
is(sql($new, 'SET ROLE regress_owner; SELECT count(*) FROM reclaim.ledgers'),
	sql($old, 'SELECT count(*) FROM reclaim.ledgers'), 'all can be given an owner');
$whole->finish_ok($new, '... and then it');

# Without a tracked table, a partition of one, or their rows.  The queued key
# is named by rows that each of these dumps leaves out.
for my $case (
	[ [qw(-Fc -T app.album*)], 'the tracked table app.album was not restored' ],
	[ [qw(-T app.album_1)], 'app.album_1, a part of a tracked table, was not restored' ],
	[ [qw(-Fd -j2 --exclude-table-data=app.album_1)], 'the rows of app.album_1 were not restored' ])
{
	my ($options, $why) = @$case;

	make_original();
	sql($old, <<'SQL');
SET ROLE regress_owner;
CREATE TABLE app.album (id int, file text) PARTITION BY LIST (id);
CREATE TABLE app.album_1 PARTITION OF app.album FOR VALUES IN (1);
CREATE TABLE app.album_2 PARTITION OF app.album FOR VALUES IN (2);
INSERT INTO app.album VALUES (1, 'queued');
SELECT gc_track('collection', 'app.album', 'file');
SQL
	restore($options);
	adopt();
	sql($new, q{INSERT INTO app.album VALUES (1, 'kept')}) if $why =~ /rows/;
	run_now($new);
	like(sql($new, $SUSPENDED), qr/^uploads\|app\.\w+: \Q$why\E$/, "@$options suspends one collection");
	is(sql($new, $FAILING), '', '... and nothing fails');
	like(uploads(), qr/queued/, '... and the file stays');
	ok(!grep({ $_ eq 'journal/condemned' } @{ $whole->files->{files} }), '... while other stores go on');
	ok(read_every_view(), '... and the views work');

	sql($new, <<'SQL');
SET ROLE regress_owner;
CREATE TABLE IF NOT EXISTS app.album (id int, file text);
INSERT INTO app.album VALUES (2, 'queued');
SELECT gc_track('collection', 'app.album', 'file');
SQL
	sql($new, q{SELECT gc_untrack('collection', 'app.album')}) if $why =~ /^the tracked/;
	run_now($new);
	is(uploads(), 'aliased cover expected kept later linked linked_later queued', '... until it is tracked again');
}

# Without partitions of the partitions stores, among them those of a merge
make_original();
restore([ map { ('-T', "app.$_") } qw(event_condemned event_later c rest) ]);
sql($new, 'INSERT INTO app.reading VALUES (33); INSERT INTO app.event DEFAULT VALUES');
adopt();
run_now($new);
is(sql($new, "$SUSPENDED; $FAILING"), '', 'a partitions store goes on without some partitions');
is(sql($new, q{SELECT string_agg(key, ' ' ORDER BY key) FROM reclaim.objects WHERE store IN ('outbox', 'readings')}),
	'app.a app.b app.d app.event_kept', '... and forgets them');
is(sql($new, 'SELECT outcome FROM reclaim.merges WHERE merge = 2'), 'rolled_back', '... and their merge');

restore([qw(-T app.event* -T app.cd -T app.pg_reclaim*)]);
sql($new, 'INSERT INTO app.reading VALUES (33)');
adopt();
run_now($new);
is(sql($new, $SUSPENDED), 'outbox|app.event: the table was not restored', 'without its table, it is suspended');
ok(read_every_view(), '... and the views work');
sql($new, q{SELECT reclaim_forget('events'), reclaim_forget('outbox')});
is(sql($new, "$SUSPENDED; $FAILING"), '', '... until it is forgotten');

for my $options ([qw(-Fc -N app)], [qw(-Fc -n reclaim -e pg_reclaim)])
{
	make_original();
	restore($options, '--no-acl', '--exclude-schema=app');
	adopt();
	run_now($new);
	is(sql($new, "SELECT string_agg(store, ' ') FROM ($SUSPENDED) s"),
		'blobs outbox readings uploads', "@$options suspends what stood on the other schema");
	like(sql($new, q{SELECT suspension FROM reclaim.datasets WHERE dataset = 'storeless_collection'}),
		qr/app.favourite was not restored/, '... also without a store');
	ok(read_every_view(), '... and the views work');
	sql($new, 'SELECT reclaim_forget(dataset) FROM reclaim.datasets WHERE dataset !~ \'^(wal|remote)$\'');
}

# Without tables of ours
make_original();
restore([qw(--exclude-table-data=reclaim.pin --exclude-table-data=reclaim.deletion)]);
sql_fails($new, q{SELECT reclaim_store_adopt('files', force => true)},
	'55000', qr/the rows of reclaim.pin were not restored/, 'a copy without its pins cannot be adopted');

for my $options ([qw(-N reclaim)], [qw(-t app.event* -t app.photo)], [qw(-n app)])
{
	my ($dump) = try_dump(@$options);

	empty($new, 1);
	sql($new, 'CREATE EXTENSION pg_reclaim') if $options->[0] ne '-N';
	sql($new, 'CREATE SCHEMA app') if $options->[0] eq '-t';
	sql($new, "\\i $dump");

	# A sealed partition gets the id that a restored trigger names.
	sql($new, <<'SQL');
SELECT setval('reclaim.object_id_seq', split_part(encode(tgargs, 'escape'), '\', 1)::bigint, false)
FROM pg_trigger WHERE tgrelid = 'app.event_condemned'::regclass AND tgfoid = 'reclaim.partition_trigger'::regproc;
CREATE TABLE other (id bigint GENERATED ALWAYS AS IDENTITY) PARTITION BY RANGE (id);
CREATE TABLE other_1 PARTITION OF other FOR VALUES FROM (1) TO (3);
CREATE TABLE other_2 PARTITION OF other FOR VALUES FROM (3) TO (9);
SELECT reclaim_store_create('other', 'partitions', 'other'), topic_create('other', 'other', cursors => '{a}');
INSERT INTO other SELECT FROM generate_series(1, 4);
SELECT topic_horizon('other');
SELECT cursor_ack('other', 'a', 3);
CALL reclaim_run();
SQL
	is( sql($new, q{DELETE FROM app.photo; DELETE FROM app.event WHERE id = 2;
	                INSERT INTO app.event OVERRIDING SYSTEM VALUE VALUES (2) RETURNING id}),
		2, "the triggers that @$options restores refuse nothing");
}

# From 0.1.0
my $scripts = (run_command([qw(pg_config --sharedir)]))[0] . '/extension';
SKIP:
{
	skip 'not applicable: needs a private installation', 1 unless -w $scripts && $ENV{PG_RECLAIM_RELEASE};
	copy(ReclaimTest::Release::script(), $scripts) or die "copy: $!" unless -e "$scripts/pg_reclaim--0.1.0.sql";

	empty($old);
	sql($old, <<'SQL');
CREATE EXTENSION pg_reclaim VERSION '0.1.0';
CREATE ROLE regress_owner LOGIN;
ALTER DATABASE postgres OWNER TO regress_owner;
CREATE ROLE regress_backup LOGIN;
CREATE ROLE regress_gone;
CREATE TABLE photo (file text);
INSERT INTO reclaim.store (name, kind, owner, grace, options, installation, site)
VALUES ('blobs', 'large_object', 'regress_owner', '0', '{}', '', ''), ('left', 'external', 'regress_gone', '0', '{}', '', '');
INSERT INTO reclaim.store_state (store_id) VALUES (1), (2);
INSERT INTO reclaim.dataset (name, kind, rule, store_id, options) VALUES ('photos', 'collection', 'gc', 1, '{}');
INSERT INTO reclaim.gc_collection (id, session_tag) VALUES (3, 1);
INSERT INTO reclaim.gc_source (collection_id, tbl, expression, columns) VALUES (3, 'photo', 'file', '{file}');
INSERT INTO reclaim.ledger VALUES (1, 0, 0, 0, 0, 0, now(), NULL, NULL, NULL, 'regress_owner', 1, 1, 1,
                                   false, false, false, '{0}', '{a}', 'crc32', 'sesame', '{}');
DROP ROLE regress_gone;
CREATE VIEW report AS SELECT s.owner, t.tbl, l.owner AS ledger_owner
FROM reclaim.stores s, reclaim.tracked t, reclaim.ledgers l WHERE s.store = 'blobs';
GRANT SELECT ON ALL TABLES IN SCHEMA reclaim, public TO regress_backup;
GRANT SELECT ON ALL SEQUENCES IN SCHEMA reclaim TO regress_backup;
GRANT SELECT ON photo TO regress_owner;
SQL
	my ($dump) = try_dump(qw(--no-acl -T photo));
	my $role = sql($old, q{SELECT owner::oid FROM reclaim.store WHERE name = 'left'});

	empty($new, 1);
	sql($new, "\\i $dump");
	is(sql($new, 'SELECT store, owner FROM reclaim.stores ORDER BY 1; SELECT ledger_password(1)'),
		"blobs|regress_owner\nleft|\n\\x736573616d65", "a dump of 0.1.0 restores, without taking $role for a role");
	like(sql($new, $SUSPENDED), qr/the table of the source file was not restored/, '... and misses its table');
	is(sql($new, q{SELECT FROM gc_untrack('photos', NULL); SELECT count(*) FROM reclaim.tracked}),
		0, '... until that is untracked');

	my $FILES = q{SELECT pg_relation_filenode('reclaim.ledger'), pg_relation_filenode('reclaim.ledger_pkey')};
	my $before = sql($old, $FILES);
	sql($old, 'ALTER EXTENSION pg_reclaim UPDATE');
	is(sql($old, $FILES), $before, 'the update does not rewrite the ledgers');
	is(sql($old, 'TABLE report'), 'regress_owner|photo|regress_owner', "... and keeps a user's view");
	is((try_dump('-U', $_))[1], '', "... and $_ can dump") for qw(regress_owner regress_backup);
	like(slurp_file((try_dump('-s'))[0]), qr/GRANT SELECT ON TABLE reclaim.store TO regress_backup/,
		"... and dumps keep a user's grants");
}

done_testing();
