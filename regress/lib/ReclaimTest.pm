# What TAP tests share, on PostgreSQL 15 to 18.  docs/internals/contributing.md lists it.
package ReclaimTest;

use strict;
use warnings;

use Carp           qw(croak);
use Exporter       qw(import);
use File::Basename qw(dirname);
use File::Find     qw(find);
use File::Path     qw(make_path);
use File::Temp     qw(tempdir);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep time);

use ReclaimTest::Session;

## no critic (ProhibitAutomaticExportation)
our @EXPORT = qw(
  start_node sql sql_fails session
  make_folder make_store write_files list_files
  wait_until wait_for_sql wait_for_files
  compile_c need_program debian_build_only
);
## use critic

# Dying runs the END blocks, which stop the servers.
$SIG{INT} = $SIG{TERM} = sub { croak "caught SIG$_[0]" };

# Starts a server, and creates the extension in its database "postgres".
#
#   preload => 1         preload the library, and so run the launcher
#   settings => {...}    lines for postgresql.conf
#   init => {...}        arguments of init(), such as allows_streaming
#   extension => 0       do not create the extension
sub start_node
{
	my ($name, %options) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);
	my %settings = (
		max_connections => 50,
		max_prepared_transactions => 10,
		shared_buffers => '32MB',
		$options{preload} ? (shared_preload_libraries => 'pg_reclaim') : (),
		%{ $options{settings} // {} });

	$node->init(
		extra => [qw(--no-locale --encoding=UTF8)],
		%{ $options{init} // {} });
	$node->append_conf('postgresql.conf',
		join "\n", map { "$_ = " . literal($settings{$_}) } sort keys %settings);
	$node->start;
	sql($node, 'CREATE EXTENSION pg_reclaim') if $options{extension} // 1;
	return $node;
}

sub literal
{
	my $text = shift;
	return q{'} . ($text =~ s/'/''/gr) . q{'};
}

# Runs SQL and returns its rows, as "psql -At" prints them.  Dies on an error.
# This and the other functions that run SQL take the option "database".
sub sql
{
	my ($node, $sql, %options) = @_;

	return $node->safe_psql($options{database} // 'postgres',
		$sql, timeout => $PostgreSQL::Test::Utils::timeout_default);
}

# Checks that SQL fails with this SQLSTATE, and that the error, with its detail
# and hint, matches the pattern.
sub sql_fails
{
	my ($node, $sql, $sqlstate, $pattern, $name, %options) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	my (undef, undef, $stderr) = $node->psql(
		$options{database} // 'postgres', $sql,
		extra_params => [qw(-v VERBOSITY=verbose)],
		timeout => $PostgreSQL::Test::Utils::timeout_default);
	my ($got, $error) = $stderr =~ /(?:ERROR|FATAL):  (\w{5}): (.*)/s;

	return pass($name) if $got && $got eq $sqlstate && $error =~ $pattern;
	fail($name);
	diag("expected $sqlstate and $pattern, got: ", $stderr || 'no error');
	return 0;
}

# Opens a connection that stays open: see ReclaimTest::Session.
sub session
{
	my ($node, %options) = @_;

	return ReclaimTest::Session->new(
		$node->connstr($options{database} // 'postgres'));
}

# Makes a new, empty folder outside every data directory, and returns its path.
sub make_folder
{
	my $name = shift // 'folder';
	return tempdir("$name.XXXXXX", DIR => $ENV{PG_RECLAIM_SCRATCH});
}

# Creates a directory store on a new folder, and returns the folder.  Takes the
# options "grace" (0 unless given) and "options" (JSON text).
sub make_store
{
	my ($node, $store, %options) = @_;
	my $folder = make_folder('store');

	sql($node,
		sprintf(
			q{SELECT reclaim_store_create(%s, 'directory', %s, grace => %s, options => %s)},
			map { literal($_) } $store, $folder,
			$options{grace} // '0', $options{options} // '{}'),
		%options);
	return $folder;
}

# Writes a file of ten bytes for each key, and the folders on the way.
sub write_files
{
	my ($folder, @keys) = @_;

	for my $path (map { "$folder/$_" } @keys)
	{
		make_path(dirname($path));
		open my $file, '>', $path or croak "cannot write $path: $!";
		print {$file} 'x' x 10;
		close $file or croak "cannot write $path: $!";
	}
	return;
}

# Returns the keys of the files under a folder, in order, without the store's
# marker.  In scalar context, returns their number.
sub list_files
{
	my $folder = shift;
	my @keys;
	my $collect = sub {
		push @keys, substr $_, length($folder) + 1 if lstat && !-d _;
	};

	find({ wanted => $collect, no_chdir => 1 }, $folder);
	@keys = sort grep { $_ ne '.pg_reclaim' } @keys;
	return @keys;
}

# Calls a function until it returns true, and says whether it did in time.
sub poll
{
	my $condition = shift;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
	my $pause = 0.01;

	until ($condition->())
	{
		return 0 if time > $deadline;
		sleep $pause;
		$pause *= 1.5 if $pause < 0.1;
	}
	return 1;
}

# The waits return true, or die: what follows a wait depends on it.
sub wait_until
{
	my ($condition, $what) = @_;

	return poll($condition)
	  || croak 'timed out waiting for ' . ($what // 'a condition');
}

# Waits until a query returns the expected text, "t" unless given.  An error,
# such as that of a server which is restarting, is one more reason to wait.
sub wait_for_sql
{
	my ($node, $sql, $expected, %options) = @_;
	my $got;
	my $matches = sub {
		$got = eval { sql($node, $sql, %options) } // $@;
		return $got eq ($expected // 't');
	};

	return poll($matches) || croak "timed out waiting for $sql\nlast got: $got";
}

# Waits until a folder holds exactly these files.
sub wait_for_files
{
	my ($folder, @keys) = @_;
	my $expected = join "\0", sort @keys;

	return 1 if poll(sub { join("\0", list_files($folder)) eq $expected });

	my %extra = map { $_ => 1 } list_files($folder);
	my @missing = grep { !delete $extra{$_} } @keys;
	croak "timed out waiting for files: missing (@missing), extra (@{[ sort keys %extra ]})";
}

# Compiles a C file of the source tree, and returns the path of the result.
# Options for the compiler follow, such as -shared -fPIC.
sub compile_c
{
	my ($source, @options) = @_;
	my $output = make_folder('cc') . '/' . ($source =~ s{^.*/|\.c$}{}gr);

	system('cc', '-O1', '-Wall', '-o', $output, $source, @options) == 0
	  or croak "cannot compile $source";
	return $output;
}

# Returns a program's path, or skips the whole file for want of it.
sub need_program
{
	my $name = shift;
	my ($path) = grep { -f && -x }
	  map { "$_/$name" } split(/:/, $ENV{PATH}), '/usr/sbin';

	plan skip_all => "$name is not installed" unless $path;
	return $path;
}

# Ends a file that needs the distribution's packages, such as pg_cron's, on any
# other build of PostgreSQL.  That does not count as a skip.
sub debian_build_only
{
	my ($version) = run_command([qw(pg_config --version)]);

	plan skip_all => q{not applicable: needs Debian's build of PostgreSQL}
	  unless $version =~ /Debian|Ubuntu/;
	return;
}

1;
