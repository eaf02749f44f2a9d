# A collection of folders and URLs, with the search for mentions on.  An object is
# needed while a post has its folder or its URL, or an untracked note has the URL.
package ReclaimTest::Storm::Posts;

use strict;
use warnings;

use parent 'ReclaimTest::Storm::Model';

use List::Util qw(uniq);

sub setup
{
	my $self = shift;
	my $name = $self->{name};

	@$self{qw(folder_of image_of note_of)} = ({}, {}, {});
	return <<"SQL";
CREATE TABLE $name (id int PRIMARY KEY, folder text, body text);
CREATE TABLE ${name}_note (id int PRIMARY KEY, note text);
INSERT INTO $name SELECT generate_series(1, 3);
INSERT INTO ${name}_note SELECT generate_series(1, 2);
SELECT gc_create('$name', '$name'), reclaim_alter('$name', 'search', 'true'), reclaim_alter('$name', 'search_interval', '300 ms');
SELECT gc_track_matching('$name', 'public.$name', 'folder', prefix => true);
SELECT gc_track_matching('$name', 'public.$name', 'body', urls => '{/media/}')
SQL
}

sub choose
{
	my $self = shift;
	my ($name, $row, $key) = ($self->{name}, $self->pick(1 .. 3), $self->new_key);
	my $dice = rand;

	return {
		upload => [ map { "video$key/$_.ts" } 1, 2 ],
		sql => "UPDATE $name SET folder = 'video$key/' WHERE id = $row",
		apply => sub { $self->{folder_of}{$row} = "video$key/" }
	  }
	  if $dice < 0.35;
	return {
		upload => ["image$key.png"],
		sql => qq{UPDATE $name SET body = '<img src="/media/image$key.png">' WHERE id = $row},
		apply => sub { $self->{image_of}{$row} = "image$key.png" }
	  }
	  if $dice < 0.75 || !$self->{image_of}{$row};

	# A note is written while a post still has the image, so every search sees it.
	my ($note, $image) = ($self->pick(1, 2), $self->{image_of}{$row});
	return {
		sql => "UPDATE ${name}_note SET note = 'See https://cdn.example/$image' WHERE id = $note",
		apply => sub { $self->{note_of}{$note} = $image }
	};
}

# The last notes go too, or their images would stay condemned.
sub last_transaction
{
	my $self = shift;

	return $self->SUPER::last_transaction
	  || ($self->{pending} = %{ $self->{note_of} }
		&& { sql => "TRUNCATE $self->{name}_note", apply => sub { $self->{note_of} = {} } });
}

# A pin on a key that only a note has would keep it condemned.
sub choose_pin { return }

sub needed
{
	my $self = shift;

	return uniq((map { ("${_}1.ts", "${_}2.ts") } values %{ $self->{folder_of} }), map { values %{ $self->{$_} } } qw(image_of note_of));
}

# Migrations that leave the rows as they are
sub migrations
{
	my $self = shift;
	my $name = $self->{name};

	return (
		"LOCK $name; CREATE TABLE copy (LIKE $name INCLUDING ALL); INSERT INTO copy TABLE $name;
		 DROP TABLE $name; ALTER TABLE copy RENAME TO $name",
		"ALTER TABLE $name ALTER body TYPE text USING body || ''",
		"ALTER TABLE $name RENAME folder TO path; ALTER TABLE $name RENAME path TO folder",
		"CLUSTER ${name}_note USING ${name}_note_pkey",
		"ALTER TABLE ${name}_note ADD extra text DEFAULT random(); ALTER TABLE ${name}_note DROP extra; CREATE TABLE other (t text); DROP TABLE other");
}

1;
