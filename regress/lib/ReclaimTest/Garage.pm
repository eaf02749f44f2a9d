# A real S3 server that starts quickly: see ReclaimTest::Service.
package ReclaimTest::Garage;

use strict;
use warnings;

use parent 'ReclaimTest::S3Service';

use Carp                   qw(croak);
use ReclaimTest::S3Service qw(BUCKET REGION KEY_ID SECRET);

sub command
{
	my $self = shift;
	my ($folder, $port, $rpc_port) = @$self{qw(folder port other_port)};

	open my $file, '>', "$folder/garage.toml" or croak "cannot write in $folder: $!";
	print {$file} <<"TOML";
metadata_dir = "$folder/meta"
data_dir = "$folder/data"
db_engine = "lmdb"
lmdb_map_size = "4G"
replication_factor = 1
rpc_bind_addr = "127.0.0.1:$rpc_port"
rpc_public_addr = "127.0.0.1:$rpc_port"
rpc_secret = "${\ ('0123' x 16) }"

[s3_api]
api_bind_addr = "127.0.0.1:$port"
s3_region = "${\ REGION }"
root_domain = ".localhost"
TOML
	close $file or croak "cannot write in $folder: $!";
	return ('RUST_LOG=error', 'garage', '-c', "$folder/garage.toml", 'server');
}

sub is_ready { my $self = shift; return -e "$self->{folder}/meta/node_key.pub" }

# Runs a command of Garage's own, and returns its output.
sub admin
{
	my ($self, @arguments) = @_;
	my $output = qx{garage -c '$self->{folder}/garage.toml' @arguments 2>&1};

	croak "garage @arguments: $output" if $?;
	return $output;
}

sub set_up
{
	my $self = shift;
	my ($id) = $self->admin(qw(node id -q)) =~ /^([0-9a-f]{64})/m;

	$self->admin(qw(layout assign -z here -c 1G), $id);
	$self->admin(qw(layout apply --version 1));
	$self->admin(qw(key import --yes), KEY_ID, SECRET);
	$self->admin(qw(bucket create), BUCKET);
	$self->admin(qw(bucket allow --read --write), BUCKET, '--key', KEY_ID);
	return;
}

1;
