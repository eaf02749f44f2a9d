# A private PostgreSQL installation that has the last release of pg_reclaim,
# and can be upgraded to this one as a package manager would.
#
#   my $release = ReclaimTest::Release->install;    # now first on the PATH
#   my $node = start_node('main', preload => 1);
#   $release->upgrade_files;
package ReclaimTest::Release;

use strict;
use warnings;

use Carp                    qw(croak);
use File::Basename          qw(basename);
use File::Copy              qw(cp);
use PostgreSQL::Test::Utils qw(run_command);
use ReclaimTest;
use Test::More;

sub folders
{
	my $pg_config = shift;

	return split /\n/, (run_command([ $pg_config, qw(--pkglibdir --sharedir --bindir) ]))[0];
}

# Returns the path of the release's install script.
sub script
{
	my $sharedir = (folders($ENV{PG_RECLAIM_PG_CONFIG}))[1];

	return "$ENV{PG_RECLAIM_RELEASE}$sharedir/extension/pg_reclaim--0.1.0.sql";
}

sub install
{
	my $class = shift;
	plan skip_all => 'the release is built from the git history, by "make test"'
	  unless $ENV{PG_RECLAIM_RELEASE};

	my $self = bless { new => [ folders('pg_config') ] }, $class;
	local $ENV{PG_CONFIG} = $ENV{PG_RECLAIM_PG_CONFIG};
	local $ENV{PG_RECLAIM_PREBUILT} = $ENV{PG_RECLAIM_RELEASE};
	my ($bindir, $error) = run_command([ 'scripts/stage', make_folder('release') ]);

	-d $bindir or croak "cannot install the release: $error";
	$ENV{PATH} = "$bindir:$ENV{PATH}";    ## no critic (RequireLocalizedPunctuationVars)
	$self->{old} = [ folders("$bindir/pg_config") ];
	return $self;
}

# Each file is replaced by a rename, so running processes keep the old one.
sub upgrade_files
{
	my $self = shift;

	for my $i (0 .. 2)
	{
		my ($from, $to) = map { $self->{$_}[$i] . ($i == 1 ? '/extension' : '') } qw(new old);

		for my $name (map { basename($_) } glob "'$from'/pg_reclaim*")
		{
			cp("$from/$name", "$to/.new") or croak "cannot copy $name: $!";
			rename "$to/.new", "$to/$name" or croak "cannot replace $name: $!";
		}
	}
	return;
}

1;
