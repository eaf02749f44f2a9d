# shellcheck shell=bash
# Uploaded files that follow their rows.

. scripts/lib/demo.sh

folder=$PG_RECLAIM_SCRATCH/uploads
mkdir "$folder"
for name in $(seq -f 'photo-%g.jpg' 8) page.html style.css forgotten.zip; do
	head -c 2M /dev/zero >"$folder/$name"
done

heading 'References: delete the row, and the file follows'

worker off
run 'CREATE TABLE photos (id int PRIMARY KEY, file text);'
run 'CREATE INDEX ON photos (file);'
run "INSERT INTO photos SELECT n, 'photo-' || n || '.jpg' FROM generate_series(1, 8) n;"
run "INSERT INTO photos VALUES (9, 'photo-1.jpg'), (10, 'page.html');"
run "SELECT reclaim_store_create('uploads', 'directory', '$folder', grace => '0');"
run "SELECT gc_create('photos', 'uploads');"
run "SELECT gc_track('photos', 'photos', 'file');"
run "SELECT gc_link('photos', 'page.html', '{style.css}');"
echo "Before: $(disk_use "$folder")"
run 'DELETE FROM photos WHERE id <= 4;'
show "SELECT key, bytes FROM gc_reclaim('photos') ORDER BY key;"

heading 'Until the purge, putting a row back saves its file'
run "INSERT INTO photos VALUES (2, 'photo-2.jpg');"
show "CALL reclaim_run('uploads');"
echo "After:  $(disk_use "$folder")"

heading 'What holds the rest?'
show "SELECT e.key, hold, holder, detail FROM unnest('{photo-1.jpg,style.css}'::text[]) k, reclaim_explain('uploads', k) e;"

heading 'A sweep finds what no row ever named'
show "SELECT key, bytes FROM gc_sweep_orphans('photos', dry_run => false);"
show "CALL reclaim_run('uploads');"
echo "After:  $(disk_use "$folder")"
worker on
