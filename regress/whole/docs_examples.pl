# Runs the ```sql blocks of each page of the manual, in order, in a new
# database.  /var/lib/app/ stands for a scratch folder, in which the folders
# that the page names exist.  PAGES may name the pages to run.
use strict;
use warnings;

use File::Path qw(make_path);
use PostgreSQL::Test::Utils qw(slurp_file);
use ReclaimTest;
use Test::More;

my $node = start_node('main', extension => 0, settings => { 'pg_reclaim.enabled' => 'off' });
my @pages = $ENV{PAGES} ? split ' ', $ENV{PAGES} : ('README.md', glob 'docs/*.md');
my $count = 0;

# The other page that has SQL blocks shows how to write a test.
for my $page (grep { $_ ne 'docs/contributing.md' } @pages)
{
	my $script = join "\n", slurp_file($page) =~ /^```sql\n(.*?)^```$/msg;
	next if $script eq '';

	my $folder = make_folder('app');
	make_path("$folder/$_") for $script =~ m{/var/lib/app/([\w/-]+)'}g;
	$script =~ s{/var/lib/app/}{$folder/}g;
	$script = "CREATE EXTENSION pg_reclaim;\n$script" if $script !~ /CREATE EXTENSION.* pg_reclaim/;

	my $database = 'page' . ++$count;
	sql($node, "CREATE DATABASE $database");
	my ($status, undef, $messages) =
	  $node->psql($database, $script, timeout => $PostgreSQL::Test::Utils::timeout_default);
	is($status, 0, "the SQL in $page runs") or diag $messages;
}
cmp_ok($count, '>', 0, 'there are examples');

for my $page (@pages)
{
	my $folder = $page =~ s{[^/]*$}{}r;
	my @broken = grep { !-e "$folder$_" } slurp_file($page) =~ /\]\((?!https?:)([^)#]+)/g;

	is("@broken", '', "the links in $page lead somewhere");
}

done_testing();
