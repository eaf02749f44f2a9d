# Base backups: started, promoted, or restored in place.  And pg_reclaim.site_file.
use strict;
use warnings;

use File::Path qw(remove_tree);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(append_to_file run_log slurp_file);
use ReclaimTest;
use ReclaimTest::Garbage;
use Test::More;

my $sites = make_folder('sites');
append_to_file("$sites/production", "production\n");
append_to_file("$sites/also_production", 'production');
append_to_file("$sites/staging", "staging\n");

my $primary = start_node(
	'primary',
	init => { allows_streaming => 1 },
	settings => { 'pg_reclaim.enabled' => 'off' });
my $folder = make_journal($primary, 'files');
my $ADOPT = q{SELECT reclaim_store_adopt('files')};

sub set_site_file
{
	my ($node, $path) = @_;

	$node->append_conf('postgresql.conf', "pg_reclaim.site_file = '$path'");
	$node->reload;
	return wait_for_sql($node, 'SHOW pg_reclaim.site_file', $path);
}

sub start_copy
{
	my ($name, $of, %options) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);

	$of->backup($name);
	$node->init_from_backup($of, $name, %options);
	$node->start;
	return $node;
}

sub suspension { return sql(shift, 'SELECT suspension FROM reclaim.status') }
sub last_error { return sql(shift, 'SELECT last_error FROM reclaim.status') }

# The setting comes after the store, so a pass has to note it.
set_site_file($primary, "$sites/production");
run_now($primary);
make_garbage($primary, 'files', $folder, ['1']);

my $clone = start_copy('clone', $primary);
is(run_now($clone), '0|0|0', 'a backup that is simply started deletes nothing, whatever its site file');
like(suspension($clone), qr/clone/, '... and says why');
sql_fails($clone, $ADOPT, '55006', qr/still looks active/, '... and is not adopted beside the original');
$clone->stop;

my $standby = start_copy('standby', $primary, has_streaming => 1);
my $sibling = start_copy('sibling', $primary, has_streaming => 1);
sql_fails($standby, $ADOPT, '25006', qr/read-only/, 'a standby cannot adopt');
is(sql($standby, q{SELECT count(*) FROM reclaim_verify('files')}), 0, '... but it can verify');
$_->promote for $standby, $sibling;

append_to_file($standby->data_dir . '/site', 'production');
for my $case (
	[ '', qr/promoted or upgraded$/ ],
	[ "$sites/staging", qr/does not match/ ],
	[ "$sites/nothing", qr/cannot be read/ ],
	[ $standby->data_dir . '/site', qr/inside the data directory/ ])
{
	set_site_file($standby, $case->[0]);
	is(run_now($standby), '0|0|0', "a promoted standby deletes nothing: $case->[1]");
	like(suspension($standby), $case->[1], '... as the status says');
}

set_site_file($standby, "$sites/also_production");
is(run_now($standby), '1|10|0', 'with a matching site file, it follows the promotion');
make_garbage($primary, 'files', $folder, ['2']);
is(run_now($primary), '0|0|1', '... which stops the former primary');
is(run_now($sibling), '0|0|1', 'a second promoted standby does not follow');
like(last_error($sibling), qr/cannot be followed.*copy which adopted/, '... and says why');
is_deeply([ list_files($folder) ], ['2'], '... and neither has deleted');
$_->stop for $primary, $sibling;

# A standby that has missed deletions needs a person.
my $late = start_copy('late', $standby, has_streaming => 1);
$late->stop;
make_garbage($standby, 'files', $folder, ['3']);
run_now($standby);
$standby->stop;
$late->start;
$late->promote;
is(run_now($late), '0|0|1', 'a standby that was behind does not follow');
like(last_error($late), qr/ahead of this database/, '... and says why');
sql($late, $ADOPT);
make_garbage($late, 'files', $folder, ['4']);
is(run_now($late), '1|10|0', '... but can be adopted, now that its primary is down');

# Restored over the same files, only the marker's counter gives it away.
make_garbage($late, 'files', $folder, ['5']);
$late->backup('earlier');
run_now($late);
write_files($folder, '5');
$late->stop;
remove_tree(grep { !/PG_VERSION$/ } glob $late->data_dir . '/*');
run_log([ 'cp', '-R', $late->backup_dir . '/earlier/.', $late->data_dir ]) or die 'cp failed';
$late->start;
is(run_now($late), '0|0|1', 'a backup restored in place deletes nothing');
like(last_error($late), qr/ahead of this database/, '... and says why');
is( sql($late, q{SELECT problem FROM reclaim_verify('files') WHERE key = '.pg_reclaim'}),
	'the marker is ahead of this database',
	'... as does verify');
sql_fails($late, $ADOPT, '55006', qr/less than 1 minutes? ago/, '... its writer looks active');

my $marker = slurp_file("$folder/.pg_reclaim") =~ s/^written: (\d+)/'written: ' . ($1 - 601)/mer;
unlink "$folder/.pg_reclaim";
append_to_file("$folder/.pg_reclaim", $marker);
sql($late, $ADOPT);
is(run_now($late), '1|10|0', '... until it has been silent for ten minutes');

done_testing();
