# Another connection that repeats a statement, to see how long a user waits.
package ReclaimProbe;

use strict;
use warnings;

use Carp     qw(croak);
use Exporter qw(import);

use ReclaimBench;

## no critic (ProhibitAutomaticExportation)
our @EXPORT = qw(start_probe stop_probe);
## use critic

# Returns once the statement is running, every few milliseconds.
sub start_probe
{
	my $statement = shift;

	sql(<<'SQL');
SET client_min_messages = warning;
DROP TABLE IF EXISTS probe_state;
CREATE UNLOGGED TABLE probe_state AS SELECT 'starting' AS state;
CREATE OR REPLACE PROCEDURE probe(statement text, INOUT longest float8 = 0) LANGUAGE plpgsql AS $$
DECLARE
    start timestamptz;
BEGIN
    EXECUTE statement;
    UPDATE probe_state SET state = 'running';
    WHILE (SELECT state = 'running' FROM probe_state) LOOP
        COMMIT;
        PERFORM pg_sleep(0.005);
        start := clock_timestamp();
        EXECUTE statement;
        longest := greatest(longest, extract(epoch FROM clock_timestamp() - start));
    END LOOP;
END $$
SQL
	## no critic (RequireBriefOpen)
	open my $probe, '-|', qw(psql -XAtq -c), "CALL probe(\$probe\$$statement\$probe\$)"
	  or croak "cannot start psql: $!";
	## use critic
	for (1 .. 3000)
	{
		return $probe if sql('SELECT state FROM probe_state, pg_sleep(0.01)') eq 'running';
	}
	croak 'the probe did not start';
}

# Returns the seconds that its slowest statement took.
sub stop_probe
{
	my $probe = shift;

	sql(q{UPDATE probe_state SET state = 'done'});
	my $longest = readline $probe;
	close $probe or croak 'the probe failed';
	return $longest + 0;
}

1;
