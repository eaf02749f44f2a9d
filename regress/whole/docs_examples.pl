# Runs the ```sql blocks of each page of the manual, in order, in a new database.
#
# A ```text block right after one is what it prints: spacing aside, those lines
# must come in that order, and "..." stands for anything.  /var/lib/app/ is a
# scratch folder, which has the folders that the page names, and the files that
# a comment "<!-- files: NAME... -->" lists.  A comment "<!-- given: SQL -->"
# sets up what the reader is taken to have.  PAGES may name the pages to run.
use strict;
use warnings;

use File::Basename          qw(dirname);
use File::Path              qw(make_path);
use PostgreSQL::Test::Utils qw(slurp_file);
use ReclaimTest;
use Test::More;

my $node = start_node('main', extension => 0, settings => { 'pg_reclaim.enabled' => 'off' });
my @pages = $ENV{PAGES} ? split ' ', $ENV{PAGES} : ('README.md', glob 'docs/*.md docs/*/*.md');
my ($databases, $results) = (0, 0);
my $NEXT = '-- next block --';

sub without_layout
{
	my $text = shift;

	return map { s/\s+//gr } grep { !/^[-+\s]*$|^\(\d+ rows?\)$/ } split /\n/, $text;
}

sub check_result
{
	my ($page, $shown, $printed) = @_;
	my $pattern = join '\n(?:.*\n)*?', map { '^' . quotemeta($_) =~ s/(?:\\\.){3}/.*/gr . '$' } without_layout($shown);

	$results++;
	return ok(join("\n", without_layout($printed)) =~ /$pattern/m, "$page shows what is printed")
	  || diag "shown:\n${shown}printed:\n$printed";
}

sub check_examples
{
	my ($page, $text) = @_;
	my (@blocks, @shown);

	while ($text =~ /^```sql\n(.*?)^```\n(?:\n```text\n(.*?)^```$)?/msg)
	{
		push @blocks, $1;
		push @shown, $2;
	}
	return unless @blocks;

	my $folder = make_folder('app');
	my $script = join "\\echo $NEXT\n", @blocks;
	make_path("$folder/$_") for $script =~ m{/var/lib/app/([\w/-]+)'}g;
	write_files($folder, map { split ' ' } $text =~ /<!-- files: (.*?)-->/sg);
	$script =~ s{/var/lib/app/}{$folder/}g;
	$script = "CREATE EXTENSION pg_reclaim;\n$script" if $script !~ /CREATE EXTENSION.* pg_reclaim/;

	my $database = 'page' . ++$databases;
	sql($node, "CREATE DATABASE $database");
	sql($node, $_, database => $database) for $text =~ /<!-- given: (.*?)-->/sg;
	my ($status, $output, $messages) = $node->psql($database, "\\pset tuples_only off\n\\pset format aligned\n$script",
		timeout => $PostgreSQL::Test::Utils::timeout_default);
	is($status, 0, "the SQL in $page runs") or diag $messages;

	my @printed = split /^$NEXT\n?/m, $output =~ s{\Q$folder\E}{/var/lib/app}gr;
	check_result($page, $shown[$_], $printed[$_] // '') for grep { defined $shown[$_] } 0 .. $#shown;
	return;
}

# As GitHub makes them of a page's headings
sub anchors_of
{
	my $page = shift;

	return map { lc(s/[^\w -]//gr) =~ tr/ /-/r } slurp_file($page) =~ /^#+ (.*)/mg;
}

sub leads_somewhere
{
	my ($page, $link) = @_;
	my ($file, $anchor) = split /#/, $link;

	$file = $file eq '' ? $page : dirname($page) . "/$file";
	return -e $file && (!$anchor || grep { $_ eq $anchor } anchors_of($file));
}

for my $page (@pages)
{
	my $text = slurp_file($page);

	# That page's SQL shows how to write a test.
	check_examples($page, $text) if $page !~ /contributing/;
	is(join(' ', grep { !leads_somewhere($page, $_) } $text =~ /\]\((?!https?:)([^)]+)\)/g), '', "the links in $page lead somewhere");
}
cmp_ok($results, '>', 0, 'there are examples with results');

done_testing();
