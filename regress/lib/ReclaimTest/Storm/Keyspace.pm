# A keyspace of files.  A file is needed until a compaction has replaced it,
# whatever becomes of the merges of its region.
package ReclaimTest::Storm::Keyspace;

use strict;
use warnings;

use parent 'ReclaimTest::Storm::Model';

sub setup
{
	my $self = shift;

	@$self{qw(regions last_region)} = ([], 0);
	return "SELECT keyspace_create('$self->{name}', '$self->{name}')";
}

sub choose
{
	my $self = shift;
	my $regions = $self->{regions};

	$self->follow_merge;
	return $self->add_region($self->{last_region} + 1) if @$regions < 3;
	return $self->merge if !$self->{merge} && !$regions->[0]{has_references} && rand() < 0.4;
	return $self->change($self->{merge} ? $regions->[2] : $self->pick(@$regions[ 0, 0, 1, 2 ]));
}

sub add_region
{
	my ($self, $n) = @_;

	return {
		sql => $self->region_sql("r$n", $n),
		apply => sub { $self->{last_region} = $n; push @{ $self->{regions} }, { name => "r$n", files => [] } }
	};
}

sub region_sql
{
	my ($self, $region, $n) = @_;

	return "SELECT region_create('$self->{name}', '$region', int4send($n), int4send($n + 1))";
}

sub region_key { my ($self, $region) = @_; return $region->{name} }

sub merge
{
	my $self = shift;
	my ($low, $high) = map { $self->region_key($_) } @{ $self->{regions} };
	my $merged = 'm' . $self->new_key;

	return {
		sql => "SELECT region_merge('$self->{name}', '$low', '$high', merged => '$merged')",
		apply => sub { $self->{merge} = $merged }
	};
}

# The worker drives a merge, and a fault may roll it back, so we have to ask.
sub follow_merge
{
	my $self = shift;
	my $merged = $self->{merge} or return;
	my ($outcome) = $self->{servers}->ask_durably(
		"SELECT coalesce(outcome, 'under way') FROM reclaim.merges
		 WHERE keyspace = '$self->{name}' ORDER BY merge DESC LIMIT 1");

	return if $outcome eq 'under way';
	delete $self->{merge};
	return if $outcome eq 'rolled_back';

	my @files = map { @{ $_->{files} } } splice @{ $self->{regions} }, 0, 2;
	unshift @{ $self->{regions} }, { name => $merged, files => \@files, has_references => scalar @files };
	return;
}

# Adds a file, which may replace all the others.
sub change
{
	my ($self, $region) = @_;
	my ($key, @inputs) = ($self->new_key, @{ $region->{files} });
	my $of = "'$self->{name}', '$region->{name}', 'f'";

	return {
		upload => [$key],
		sql => "SELECT region_add_file($of, '$key', 10)",
		apply => sub { push @{ $region->{files} }, $key }
	  }
	  if !@inputs || rand() < 0.3;

	local $" = ',';
	return {
		upload => [$key],
		sql => "SELECT region_compacted($of, '{@inputs}', '$key', 10)",
		apply => sub { @$region{qw(files has_references)} = ([$key], 0) }
	};
}

sub needed
{
	my $self = shift;

	return map { @{ $_->{files} } } @{ $self->{regions} };
}

1;
