# A psql that stays connected, to hold a transaction open or to block in one.
# PostgreSQL's own background_psql differs between versions, minor ones too.
package ReclaimTest::Session;

use strict;
use warnings;

use Carp     qw(croak);
use IPC::Run ();
use PostgreSQL::Test::Utils ();

my $DONE = '-- end of reply --';

sub new
{
	my ($class, $connstr) = @_;
	my $self = bless { in => '', out => '', err => '' }, $class;

	$self->{timer} = IPC::Run::timer($PostgreSQL::Test::Utils::timeout_default);
	$self->{psql} = IPC::Run::start(
		[ qw(psql -XAtq -v VERBOSITY=verbose -f - -d), $connstr ],
		\$self->{in}, \$self->{out}, \$self->{err}, $self->{timer});
	$self->{pid} = $self->query('SELECT pg_backend_pid()');
	return $self;
}

# The process id of the session's backend.
sub pid
{
	my $self = shift;
	return $self->{pid};
}

# Sends SQL, and returns without waiting for the reply.
sub start
{
	my ($self, $sql) = @_;

	$self->{sql} = $sql;
	$self->{in} .= "$sql\n;\n\\echo '$DONE'\n\\warn '$DONE'\n";
	$self->{timer}->start;
	$self->{psql}->pump_nb while length $self->{in} && $self->{psql}->pumpable;
	return;
}

# Waits for the reply to start(), and returns its rows and its messages.  An
# error is one of the messages, as is the loss of the connection.
sub reply
{
	my $self = shift;

	$self->{timer}->start;
	while ($self->{psql}->pumpable
		&& grep { !/\Q$DONE\E\n\z/ } @{$self}{qw(out err)})
	{
		croak "timed out waiting for $self->{sql}" if $self->{timer}->is_expired;
		$self->{psql}->pump;
	}

	my @reply = map { s/\n?(?:\Q$DONE\E\n)?\z//r } @{$self}{qw(out err)};
	$self->{out} = $self->{err} = '';
	return @reply;
}

# Waits for the reply to start(), and returns its rows.  Dies on an error.
sub finish
{
	my $self = shift;
	my ($rows, $messages) = $self->reply;

	croak "$self->{sql}: $messages"
	  if $messages =~ /\b(?:ERROR|FATAL|PANIC|error):/;
	return $rows;
}

# Runs SQL and returns its rows.  Dies on an error.
sub query
{
	my ($self, $sql) = @_;

	$self->start($sql);
	return $self->finish;
}

# Runs SQL and returns its messages: "ERROR:  SQLSTATE: ..." if it failed.
sub messages
{
	my ($self, $sql) = @_;

	$self->start($sql);
	return ($self->reply)[1];
}

# Disconnects, which rolls back an open transaction.
sub quit
{
	my $self = shift;

	$self->{in} .= "\\q\n" if $self->{psql}->pumpable;
	$self->{psql}->finish;
	return;
}

1;
