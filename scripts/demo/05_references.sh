# shellcheck shell=bash
# A folder with years of mess: discover, see the garbage, turn it on.

. scripts/lib/demo.sh

folder=$PG_RECLAIM_SCRATCH/uploads
make_mess "$folder"
worker off

heading "Years of uploads: $(disk_use "$folder"). Which columns name them?"
run "SELECT reclaim_store_create('uploads', 'directory', '$folder');"
show "SELECT tbl, source, form, matches FROM gc_discover('uploads');"

heading 'Paste its statements, and see the garbage'
export PGOPTIONS='-c client_min_messages=error'
while read -r statement; do
	run "$statement"
done <<<"$(psql -XAt -c "SELECT statement FROM gc_discover('uploads')")"
show "SELECT split_part(key, '/', 1) AS folder, count(*), pg_size_pretty(sum(bytes)) FROM gc_sweep_orphans('uploads') GROUP BY 1 ORDER BY 1;"

heading 'Turn it on. The garbage waits for a week, which this demo skips'
run "SELECT gc_sweep_orphans('uploads', dry_run => false);"
run "SELECT reclaim_alter('uploads', 'grace', '0');"
run "CALL reclaim_run('uploads');"
echo "After:  $(disk_use "$folder")"

heading 'From now on, delete a row and its files follow'
run 'DELETE FROM posts WHERE id = 1;'
show "SELECT key, bytes FROM gc_reclaim('uploads') ORDER BY key;"
run "CALL reclaim_run('uploads');"

heading 'A column that nobody tracked does not lose its file'
run "CREATE TABLE covers AS SELECT '/media/photos/1.jpg' AS url;"
run 'DELETE FROM photos WHERE id = 1;'
run "CALL reclaim_run('uploads');"
show "SELECT key, hold, holder, hint FROM reclaim_explain('uploads');"
echo "After:  $(disk_use "$folder")"
worker on
