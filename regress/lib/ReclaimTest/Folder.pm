# A folder that a test can use as it does a ReclaimTest::Service.
package ReclaimTest::Folder;

use strict;
use warnings;

use File::Basename          qw(dirname);
use File::Path              qw(make_path);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use ReclaimTest;

sub start { my $class = shift; return bless { root => make_folder('bucket') }, $class }
sub stop  { return }

# Takes the option "grace".
sub store_sql
{
	my ($self, $store, $prefix, %options) = @_;
	my $grace = $options{grace} // 0;

	make_path("$self->{root}/$prefix");
	return "SELECT reclaim_store_create('$store', 'directory', '$self->{root}/$prefix', '$grace')";
}

sub request
{
	my ($self, $method, $key, undef, $body) = @_;

	unlink "$self->{root}/$key";
	return if $method eq 'DELETE';
	make_path(dirname("$self->{root}/$key"));
	return append_to_file("$self->{root}/$key", $body);
}

sub put      { my ($self, @keys) = @_; return write_files($self->{root}, @keys) }
sub put_many { my ($self, $prefix, $count) = @_; return $self->put(map { "$prefix$_" } 1 .. $count) }
sub get      { my ($self, $key) = @_; return -f "$self->{root}/$key" ? slurp_file("$self->{root}/$key") : undef }
sub list     { my ($self, $prefix) = @_; return list_files("$self->{root}/$prefix" =~ s{/$}{}r) }

1;
