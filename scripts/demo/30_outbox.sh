# shellcheck shell=bash
# An outbox with two consumers, one of which lags.

. scripts/lib/demo.sh

# Reads from the cursor to the horizon in batches, until nothing is left.
consume() {
	local count last total=0

	while :; do
		IFS='|' read -r count last < <(psql -XAtq -v ON_ERROR_STOP=1 -c "
			SELECT count(*), max(id) FROM (
				SELECT * FROM outbox
				WHERE id > (SELECT cursor_position('events', '$1'))
				  AND id <= (SELECT topic_horizon('events'))
				ORDER BY id LIMIT 10000) batch")
		((count > 0)) || break
		quietly "SELECT cursor_ack('events', '$1', $last)"
		total=$((total + count))
	done
	echo "Consumer $1 read $total rows."
}

heading 'An outbox: producers insert, and each consumer has a cursor'

worker off
run "CREATE TABLE outbox (id bigserial PRIMARY KEY, payload text) PARTITION BY RANGE (id);"
run "CREATE TABLE outbox_1 PARTITION OF outbox FOR VALUES FROM (1) TO (10001);"
run "SELECT reclaim_store_create('outbox', 'partitions', 'outbox', grace => '0', options => '{\"premake\": 4}');"
run "SELECT topic_create('events', 'outbox', cursors => '{mailer,search}');"
run "CALL reclaim_run('outbox');"
run "INSERT INTO outbox (payload) SELECT repeat('x', 200) FROM generate_series(1, 35000);"

heading 'One consumer keeps up, and the other holds the partitions'
consume mailer
run "SELECT cursor_ack('events', 'search', 12000);"
show "CALL reclaim_run('outbox');"
show "SELECT cursor, id, backlog_entries, pg_size_pretty(backlog_bytes) AS backlog FROM reclaim.cursors WHERE topic = 'events';"
show "SELECT key, holder, detail FROM reclaim_explain('outbox') WHERE hold = 'cursor';"

heading 'It catches up, and they go'
consume search
show "CALL reclaim_run('outbox');"
show "SELECT reclaim_map('events');"
worker on
