# A merge that fails, is cancelled, loses its driver or meets a crash, at any
# step, ends as if it had never begun; or past its point of no return, merged.
use strict;
use warnings;

use ReclaimTest;
use Test::More;

my @STEPS = qw(SET_MERGING CREATED_MERGE_DIR CLOSED_REGION_A OFFLINED_REGION_A
  CLOSED_REGION_B OFFLINED_REGION_B STARTED_MERGED_REGION_CREATION PONR);
my $OPENING = @STEPS + 1;

my $node = start_node(
	'main',
	preload => 1,
	settings => { 'pg_reclaim.enabled' => 'off', autovacuum => 'off' });
make_store($node, 'files', grace => '1 hour');
my $admin = session($node);

# A trap springs when a move has done its work and is about to be recorded:
# place n is step n, 9 is the opening of the merged region, -n is undoing step n.
$admin->query(
	q{
	CREATE TABLE trap (merge bigint, place int, action text);
	CREATE FUNCTION spring() RETURNS trigger LANGUAGE plpgsql AS $$
	DECLARE
		here int := CASE WHEN NEW.stage = 'merged' THEN 9
			WHEN NEW.steps > OLD.steps THEN NEW.steps
			WHEN NEW.steps < OLD.steps THEN -OLD.steps END;
	BEGIN
		CASE (SELECT action FROM public.trap WHERE merge = NEW.id AND place = here)
			WHEN 'fail' THEN RAISE disk_full;
			WHEN 'hang' THEN PERFORM pg_sleep(600);
			ELSE NULL;
		END CASE;
		RETURN NEW;
	END $$;
	CREATE TRIGGER spring BEFORE UPDATE ON reclaim.merge
		FOR EACH ROW EXECUTE FUNCTION spring()});

my %KINDS = (
	files => {
		create => q{
			SELECT wal_create('K_wal', 'files'), keyspace_create('K', 'files', 'K_wal');
			SELECT region_create('K', 'K_a', NULL, 'm'), region_create('K', 'K_b', 'm');
			SELECT region_add_file('K', r, 'cf', r, 10),
				wal_append('K_wal', 'K.log', r, '{cf}', 7), wal_flushed('K_wal', r, 7)
			FROM unnest('{K_a,K_b}'::text[]) r},
		state => q{
			SELECT f::text FROM reclaim.region_files f WHERE keyspace = 'K'
			UNION ALL SELECT w::text FROM reclaim.wal_regions w WHERE wal = 'K_wal'},
		content => q{
			SELECT count(*) = 2 FROM reclaim.region_files
			WHERE keyspace = 'K' AND region = 'K_ab'} },
	partitions => {
		create => q{
			CREATE TABLE K (id int PRIMARY KEY) PARTITION BY RANGE (id);
			CREATE TABLE K_a PARTITION OF K FOR VALUES FROM (0) TO (50);
			CREATE TABLE K_b PARTITION OF K FOR VALUES FROM (50) TO (100);
			INSERT INTO K SELECT generate_series(0, 99);
			SELECT reclaim_store_create('K', 'partitions', 'K'), keyspace_create('K', 'K')},
		state => q{
			SELECT concat_ws(' ', oid, relname, relchecks, relispartition,
				(SELECT count(*) FROM pg_trigger WHERE tgrelid = c.oid))
			FROM pg_class c WHERE relname ~ '^K_'
			UNION ALL SELECT concat_ws(' ', tableoid, count(*), sum(id)) FROM K GROUP BY tableoid},
		content => q{
			SELECT count(*) = 100 AND sum(id) = 4950 AND every(tableoid = 'K_ab'::regclass)
			FROM K} });

sub ask
{
	my ($case, $sql) = @_;
	return $admin->query($sql =~ s/(?<![A-Z])K(?![A-Z])/$case->{keyspace}/gr);
}

sub state_of
{
	my $case = shift;

	return ask(
		$case, qq{$KINDS{$case->{kind}}{state}
		UNION ALL SELECT r::text FROM reclaim.regions r WHERE keyspace = 'K'
		UNION ALL SELECT key || state FROM reclaim.objects WHERE dataset = 'K' ORDER BY 1});
}

# A keyspace that a merge has left as it was serves the next case too.
my %spare;
my $keyspaces = 0;

# Records a merge with these traps, given as place => action.
sub begin_case
{
	my ($kind, $name, %traps) = @_;
	my $spare = pop @{ $spare{$kind} };
	my $case = {
		kind => $kind,
		name => "$kind, $name",
		keyspace => $spare // 'k' . ++$keyspaces };

	ask($case, $KINDS{$kind}{create}) if !$spare;
	$case->{before} = state_of($case);
	$case->{merge} =
	  ask($case, q{SELECT region_merge('K', 'K_a', 'K_b', merged => 'K_ab')});
	$admin->query("INSERT INTO trap VALUES ($case->{merge}, $_, '$traps{$_}')")
	  for keys %traps;
	return $case;
}

sub start_until_trapped
{
	my ($case, $driver) = @_;
	my $pid = $driver->pid;

	$driver->start("CALL region_merge_wait($case->{merge})");
	wait_until(
		sub {
			$admin->query("SELECT wait_event FROM pg_stat_activity WHERE pid = $pid")
			  eq 'PgSleep';
		},
		"the trap of $case->{name}");
	return $driver;
}

sub outcome_of
{
	my $case = shift;

	return $admin->query(
		"SELECT outcome, (SELECT string_agg(step, ' ' ORDER BY undone_at)
		  FROM reclaim.merge_steps s WHERE s.merge = m.merge AND undone_at IS NOT NULL)
		 FROM reclaim.merges m WHERE merge = $case->{merge}");
}

# It had got as far as to work on this place.
sub check_case
{
	my ($case, $place) = @_;

	if ($place == $OPENING)
	{
		like(
			join(' ',
				outcome_of($case),
				ask($case, $KINDS{ $case->{kind} }{content}),
				ask($case, q{SELECT region, state FROM reclaim.regions WHERE keyspace = 'K'})),
			qr/^merged\| t (?:public\.)?k\d+_ab\|open\z/,
			"$case->{name}: it rolls forward");
		return;
	}
	is( outcome_of($case) . "\n" . state_of($case),
		'rolled_back|'
		  . join(' ', reverse @STEPS[ 0 .. $place - 2 ])
		  . "\n$case->{before}",
		"$case->{name}: undone, newest first, to the state before");
	push @{ $spare{ $case->{kind} } }, $case->{keyspace};
	return;
}

sub lift_traps_and_run
{
	return $admin->query('DELETE FROM trap; CALL reclaim_run()');
}

my $driver = session($node);
for my $kind (sort keys %KINDS)
{
	for my $place (1 .. $OPENING)
	{
		my $case = begin_case($kind, "failure at $place", $place => 'fail');
		like(
			$driver->messages("CALL region_merge_wait($case->{merge})"),
			$place == $OPENING ? qr/53100: disk_full/ : qr/53100: merge \d+ was rolled back/,
			"$case->{name}: the caller is told");
		lift_traps_and_run() if $place == $OPENING;
		check_case($case, $place);

		# The cancelled CALL itself ends the merge: there is no worker.
		$case = begin_case($kind, "cancellation at $place", $place => 'hang');
		start_until_trapped($case, $driver);
		$admin->query('DELETE FROM trap; SELECT pg_cancel_backend(' . $driver->pid . ')');
		like(($driver->reply)[1], qr/57014/, "$case->{name}: the CALL ends");
		check_case($case, $place);
	}

	my $case = begin_case($kind, 'a lost connection', 5 => 'hang');
	my $victim = start_until_trapped($case, session($node));
	$admin->query('SELECT pg_terminate_backend(' . $victim->pid . ', 60000)');
	$victim->reply;
	$victim->quit;
	lift_traps_and_run();
	check_case($case, 5);

	$case = begin_case($kind, 'a failing rollback', 8 => 'fail', -2 => 'fail');
	$driver->messages("CALL region_merge_wait($case->{merge})");
	like(outcome_of($case), qr/^\|STARTED.* CLOSED_REGION_A\z/, "$case->{name}: it stops there");
	lift_traps_and_run();
	check_case($case, 8);
}
$driver->quit;

# Crashes the server with a driver in each of these traps, and leaves the rest
# to the worker.  A trapped driver has a snapshot, which no later merge of
# partitions gets past: only the first of a round may go beyond step 7.
sub crash_at
{
	my @traps = @_;
	my (@cases, @drivers);

	for my $trap (@traps)
	{
		my ($kind, $place) = @$trap;
		my $reached = $place < 0 ? 1 - $place : $place;
		my $case = begin_case($kind, "crash at $place",
			$place => 'hang', $place < 0 ? ($reached => 'fail') : ());

		push @cases, [ $case, $reached ];
		push @drivers, start_until_trapped($case, session($node));
	}
	$admin->query('DELETE FROM trap');
	$admin->quit;
	$node->stop('immediate');
	$_->reply, $_->quit for @drivers;    ## no critic (ProhibitCommaSeparatedStatements)

	$node->append_conf('postgresql.conf', 'pg_reclaim.enabled = on');
	$node->start;
	wait_for_sql($node, 'SELECT every(outcome IS NOT NULL) FROM reclaim.merges');
	$node->append_conf('postgresql.conf', 'pg_reclaim.enabled = off');
	$node->restart;
	$admin = session($node);
	check_case(@$_) for @cases;
	return;
}

crash_at((map { [ partitions => $_ ] } reverse 1 .. 8), map { [ files => $_ ] } 1 .. 9);
crash_at([ partitions => 9 ], (map { [ partitions => -$_ ] } 1 .. 6),
	map { [ files => -$_ ] } 1 .. 7);

is( $admin->query(
		q{SELECT (SELECT count(*) FROM reclaim.rewrite), (SELECT count(*) FROM reclaim.merge_parked),
			(SELECT count(*) FROM reclaim.stores, reclaim_verify(store) WHERE problem <> 'missing')}),
	'0|0|0',
	'nothing is left over');
$admin->quit;

done_testing();
