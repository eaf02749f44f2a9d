# The recipe for Django, on a real project with two tenants.
use strict;
use warnings;

use IPC::Run                ();
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use ReclaimTest;
use Test::More;

need_program('django-admin');
my $node = start_node('main', settings => { 'pg_reclaim.enabled' => 'off' });
my $media = make_folder('media');
my $project = make_folder() . '/project';
my @TENANTS = qw(acme bolt);

IPC::Run::run([ qw(cp -R regress/lib/django), $project ]) or die 'cannot copy the project';
@ENV{qw(PGHOST PGPORT MEDIA_ROOT)} = ($node->host, $node->port, $media);

# Runs manage.py with the distribution's Python, and returns all that it prints.
sub manage
{
	my ($tenant, @arguments) = @_;
	local $ENV{TENANT} = $tenant;
	my $output = '';

	IPC::Run::run([ '/usr/bin/python3', 'manage.py', @arguments ], \undef, '>&', \$output, init => sub { chdir $project })
	  or die "manage.py @arguments failed: $output";
	return $output;
}

sub python { my ($tenant, $code) = @_; return manage($tenant, qw(shell -c), "from shop.seed import *; $code") }
sub quietly { my $sql = shift; return sql($node, "SET client_min_messages = error; $sql") }

sql($node, "CREATE SCHEMA $_") for @TENANTS;
manage('acme', qw(makemigrations shop));
manage($_, 'migrate') for @TENANTS;
my @garbage = sort map { split /\n/, python($_, 'run()') } @TENANTS;
my @files = list_files($media);

# One query, a paste, and the recipe's two lines
sql($node, "SELECT reclaim_store_create('media', 'directory', '$media')");
my (undef, $statements, $warnings) = $node->psql('postgres', q{SELECT statement FROM gc_discover('media')});
is(join(' ', $warnings =~ /in folder "(.*)"/g), 'CACHE/ videos/', 'it names the folders that it cannot explain');
quietly($statements);
my ($recipe) = slurp_file('docs/guides/recipes.md') =~ /^```pgsql\n(.*\n.*)\n```/m;
quietly($recipe);
is_deeply([ sort split /\n/, sql($node, q{SELECT key FROM gc_sweep_orphans('media')}) ], \@garbage,
	'a dry run lists exactly the garbage');

quietly(q{SELECT gc_sweep_orphans('media', dry_run => false); SELECT reclaim_alter('media', 'grace', '0')});
sql($node, 'CALL reclaim_run()');
is(scalar list_files($media), @files - @garbage, 'which then goes');

# From now on the files follow their rows, with no sweep.
@files = list_files($media);
python('bolt', 'Product.objects.first().delete(); Video.objects.first().delete()');
sql($node, 'CALL reclaim_run()');
is(@files - list_files($media), 10, 'a deleted row takes its files, its thumbnail and its folder');
like(python('acme', 'print(add_product(0)[1][0])'), qr{^acme/photos/photo_0.png}, 'a deleted name can be used again');

like(manage('public', 'test'), qr/Ran 1 test.*OK/s, 'the test runner works');
like(sql($node, q{SELECT key FROM gc_sweep_orphans('media')}), qr{\Amanuals/\d+/from_a_test.pdf\z}, '... and leaves an orphan');

append_to_file("$project/shop/migrations/0002_change.py", <<'PYTHON');
from django.db import migrations, models

class Migration(migrations.Migration):
    dependencies = [("shop", "0001_initial")]
    operations = [
        migrations.RenameField("product", "manual", "handbook"),
        migrations.AlterField("product", "photo", models.ImageField(max_length=300)),
        migrations.RenameModel("Product", "Item"),
        migrations.AddField("item", "poster", models.FileField(default="")),
    ]
PYTHON
manage($_, 'migrate') for @TENANTS;
is(sql($node, 'SELECT suspension, failures FROM reclaim.status'), '|0', 'tracking follows migrations');
@files = list_files($media);
sql($node, q{UPDATE acme.shop_item SET poster = handbook, handbook = ''; CALL reclaim_run()});
is_deeply([ list_files($media) ], \@files, 'a new field keeps its files');

append_to_file("$project/shop/migrations/0003_remove.py", <<'PYTHON');
from django.db import migrations

class Migration(migrations.Migration):
    dependencies = [("shop", "0002_change")]
    operations = [migrations.RemoveField("item", "handbook")]
PYTHON
manage('acme', 'migrate');
like(sql($node, q{SELECT hint FROM reclaim_explain('media') WHERE hold = 'suspended' LIMIT 1}), qr/gc_untrack/,
	'a removed field asks for gc_untrack');

done_testing();
