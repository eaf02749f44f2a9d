# shellcheck shell=bash
# A database that cannot load the extension: scan, kit, side server.

. scripts/lib/demo.sh

folder=$PG_RECLAIM_SCRATCH/media
side=$PG_RECLAIM_SCRATCH/side
database='dbname=shop user=app'
quietly 'CREATE ROLE app LOGIN'
quietly 'CREATE DATABASE shop OWNER app TEMPLATE template0'
make_mess "$folder" "$database"

heading 'Managed PostgreSQL: no superuser, no extension. One command shows the garbage'
echo "\$ pg_reclaim scan -d '$database' $folder"
pg_reclaim scan -d "$database" "$folder"

heading 'Three more free it. This demo skips the grace'
echo "Before: $(disk_use "$folder")"
export PGOPTIONS='-c client_min_messages=warning'
pg_reclaim kit | psql -Xq "$database"
pg_reclaim scan --json -d "$database" "$folder" |
	perl -MJSON::PP -0777 -ne 'print decode_json($_)->{sql}' | psql -Xq -o /dev/null "$database"
pg_reclaim serve -D "$side" -d "$database" --collection media --sweep '7 days' --grace 0 --interval '1 s' "$folder" \
	2> >(grep --line-buffered '^pg_reclaim: ' >&2) &
server=$!
trap 'kill "$server" && wait "$server"' EXIT
until [[ ! -e $folder/exports/2021.zip ]] && pg_reclaim status -D "$side" | grep -q 'condemned: 0 '; do
	kill -0 "$server"
	sleep 0.2
done
echo "After:  $(disk_use "$folder")"

heading 'The side server says what it did, and what holds the rest'
echo "\$ pg_reclaim status -D $side"
pg_reclaim status -D "$side"
echo "\$ pg_reclaim explain -D $side photos/1.jpg"
pg_reclaim explain -D "$side" photos/1.jpg
