# shellcheck shell=bash
# A journal of real files, with one stuck record.

. scripts/lib/demo.sh

folder=$PG_RECLAIM_SCRATCH/orders
mkdir "$folder"

# Reads every file in order, and sums up the records that are live at the end.
replay() {
	cat "$folder"/*.log | awk '
		$1 == "add" { live[$2] = 1 }
		$1 == "delete" { delete live[$2] }
		END { for (id in live) print id }' | sort -n >"$folder.ids"
	echo "$(wc -l <"$folder.ids") live records, checksum $(cksum <"$folder.ids" | cut -d' ' -f1)"
}

# Prints segment $1: 4,096 new records of 4 kB, and the deletes of those in the
# segment before, but for one.
records() {
	awk -v segment="$1" 'BEGIN {
		payload = sprintf("%4000s", "x")
		for (id = (segment - 1) * 4096; id < segment * 4096; id++) {
			print "add", id, payload
			if (segment > 1 && id - 4096 != 14 * 4096 + 912)
				print "delete", id - 4096
		}
	}'
}

# Writes a segment from standard input, and then reports its records.
write_segment() {
	cat >"$folder/$1"
	sync "$folder/$1"
	awk -v name="$1" -v q="'" '
		{ ops = ops comma $1; ids = ids comma $2; sizes = sizes comma (length($0) + 1); comma = "," }
		END {
			print "SELECT journal_append(" q "orders" q ", " q name q ", " \
				q "{" ops "}" q ", " q "{" ids "}" q ", " q "{" sizes "}" q ");"
		}' "$folder/$1" | psql -Xq -v ON_ERROR_STOP=1 -o /dev/null
}

reclaim_and_compare() {
	local before after

	before=$(replay)
	echo "Before: $(disk_use "$folder"); $before"
	show "SELECT count(*) AS condemned, pg_size_pretty(sum(bytes)) AS size FROM journal_reclaim('orders');"
	show "CALL reclaim_purge('disk');"
	after=$(replay)
	echo "After:  $(disk_use "$folder"); $after"
	[[ $before == "$after" ]] || { echo 'The records differ!' >&2 && exit 1; }
	echo 'Replaying the files that are left gives the same records.'
}

heading 'A journal: a program writes files, and reports their records'

worker off
run "SELECT reclaim_store_create('disk', 'directory', '$folder', grace => '0');"
run "SELECT journal_create('orders', 'disk');"
for segment in $(seq 20); do
	records "$segment" | write_segment "$(printf '%06d.log' "$segment")"
done
show "SELECT reclaim_map('orders');"

heading 'Reclaim what nothing needs'
reclaim_and_compare

heading 'What holds the rest?'
show "SELECT key, hold, holder, detail FROM reclaim_explain('disk');"

heading 'Delete the stuck record, and the segments behind it follow'
echo "delete $((14 * 4096 + 912))" | write_segment 000021.log
run "SELECT journal_seal('orders');"
reclaim_and_compare
worker on
