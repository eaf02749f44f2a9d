# Random writes, acknowledgements and trims, against a model that keeps a flag
# for every entry.
use strict;
use warnings;

use List::Util qw(all first sum0);
use ReclaimTest;
use Test::More;

my $node = start_node('main', settings => { 'pg_reclaim.enabled' => 'off', log_statement => 'none' });
make_store($node, 'files', grace => '1 day');

my $last_id = 0;
my (@ledgers, %acked, %passed, $limit, @script, @expected);

# Every position in order.  A ledger's start, entry -1, is one too.
sub positions
{
	return map {
		my $ledger = $_;
		map { "$ledger->{id}:$_" } -1 .. $ledger->{entries} - 1
	} @ledgers;
}

# $passed{$cursor} is the index of its mark among the positions.
sub close_gap
{
	my $cursor = shift;
	my @all = positions();

	for my $next ($passed{$cursor} + 1 .. $#all)
	{
		next if $all[$next] =~ /-1/;
		last unless $acked{$cursor}{ $all[$next] };
		$passed{$cursor} = $next;
	}
	return;
}

sub roll
{
	my $topic = shift;
	my $old = $ledgers[-1];

	push @script, sprintf 'ledger_close(%d, %d, %d)', $old->{id}, $old->{entries} - 1, $old->{entries} * 10 if $old;
	push @ledgers, { id => ++$last_id, entries => 0 };
	push @script, "ledger_create('{b}', 1, 1, '$topic', '$last_id')";
	return;
}

sub grow
{
	my $open = $ledgers[-1];

	$open->{entries} += 1 + int rand 2;
	push @script, sprintf 'ledger_progress(%d, %d, %d)', $open->{id}, $open->{entries} - 1, $open->{entries} * 10;
	return;
}

sub move
{
	my ($topic, $cursor, $how) = @_;
	my @all = positions();
	my $index = $how eq 'seek' ? int rand @all : $passed{$cursor} + int rand 5;
	my ($ledger, $entry) = split /:/, $all[$index] // return;

	if ($how eq 'seek')
	{
		push @script, "cursor_seek('$topic', '$cursor', $ledger, $entry)";
		($passed{$cursor}, $acked{$cursor}) = ($index, {});
		$_->{condemned} = 0 for grep { $_->{id} >= $ledger } @ledgers;
		return;
	}
	push @script, "cursor_ack('$topic', '$cursor', $ledger, $entry, $how)";
	$acked{$cursor}{ $all[$index] } = 1;
	$passed{$cursor} = $index if $how eq 'true';
	close_gap($cursor);
	return;
}

sub trim
{
	my $topic = shift;
	my $end = -1;
	my @garbage;

	for my $n (0 .. $#ledgers - 1)
	{
		my $after = 10 * sum0 map { $_->{entries} } @ledgers[ $n + 1 .. $#ledgers ];

		$end += $ledgers[$n]{entries} + 1;
		next if $ledgers[$n]{condemned};
		last if $after < $limit || !all { $_ >= $end } values %passed;
		$ledgers[$n]{condemned} = 1;
		push @garbage, $ledgers[$n]{id};
	}

	# With no name, only a topic that is due is judged.
	push @script, map { "'>' || coalesce(string_agg(key, ' '), '') FROM topic_reclaim($_)" } "'$topic', true", '';
	push @expected, (">@garbage") x 2;

	my @all = positions();
	for my $cursor (sort keys %passed)
	{
		my $unread = grep { !/-1/ && !$acked{$cursor}{$_} } @all[ $passed{$cursor} + 1 .. $#all ];

		push @script, "format('>%s:%s %s', ledger, entry, backlog_entries) FROM reclaim.cursors"
		  . " WHERE topic = '$topic' AND cursor = '$cursor'";
		push @expected, ">$all[$passed{$cursor}] $unread";
	}
	return;
}

for my $seed (1 .. 8)
{
	my $topic = "t$seed";

	srand $seed;
	(@ledgers, %acked, @expected) = ();
	%passed = (a => 0, b => 0);
	$limit = $seed % 2 ? 0 : 80;
	@script = ("topic_create('$topic', 'files', retention_bytes => $limit)");
	roll($topic);
	push @script, map { "cursor_create('$topic', '$_')" } sort keys %passed;

	my @actions = (
		[ 0.12, sub { roll($topic) } ],
		[ 0.28, \&grow ],
		[ 0.63, sub { move($topic, shift, 'false') } ],
		[ 0.80, sub { move($topic, shift, 'true') } ],
		[ 0.81, sub { move($topic, shift, 'seek') } ],
		[ 1.00, sub { trim($topic) } ]);
	for (1 .. 400)
	{
		my $draw = rand;
		(first { $draw < $_->[0] } @actions)->[1]->(rand() < 0.5 ? 'a' : 'b');
	}
	trim($topic);

	my @got = grep { /^>/ } split /\n/, sql($node, join '', map { "SELECT $_;\n" } @script);
	is_deeply(\@got, \@expected, "seed $seed: marks, backlogs and garbage match the model");
	ok(scalar(grep { $_->{condemned} } @ledgers), "seed $seed: something was trimmed");
}
is(sql($node, q{SELECT count(*) FROM reclaim_verify('files') WHERE problem <> 'missing'}), 0, 'no invariant is broken');

done_testing();
