# Queries for the Prometheus PostgreSQL exporter: pass this file as
# --extend.query-path, and connect as a member of pg_monitor.
#
# Each query returns a row even if its view has none, so that read_time_seconds
# tells a database without stores from a query that fails.

pg_reclaim:
  query: |
    SELECT current_database() AS datname, coalesce(store, '') AS store,
           coalesce(live_objects, 0) AS live_objects, coalesce(live_bytes, 0) AS live_bytes,
           coalesce(condemned_objects, 0) AS condemned_objects,
           coalesce(condemned_bytes, 0) AS condemned_bytes,
           coalesce(freed_objects, 0) AS freed_objects_total,
           coalesce(freed_bytes, 0) AS freed_bytes_total,
           coalesce(extract(epoch FROM now() - oldest_overdue), 0) AS overdue_seconds,
           coalesce(failures, 0) AS failures, (suspension IS NOT NULL)::int AS suspended,
           pg_has_role('pg_monitor', 'USAGE')::int * extract(epoch FROM now()) AS read_time_seconds
    FROM (SELECT) one_row LEFT JOIN reclaim.status ON true
  metrics:
    - datname: {usage: LABEL, description: Database}
    - store: {usage: LABEL, description: Store}
    - live_objects: {usage: GAUGE, description: Known objects that their rule keeps}
    - live_bytes: {usage: GAUGE, description: Their size}
    - condemned_objects: {usage: GAUGE, description: Objects that are condemned or deleting}
    - condemned_bytes: {usage: GAUGE, description: Their size}
    - freed_objects_total: {usage: COUNTER, description: Objects deleted}
    - freed_bytes_total: {usage: COUNTER, description: Bytes freed}
    - overdue_seconds: {usage: GAUGE, description: How long past its grace the oldest condemned object is}
    - failures: {usage: GAUGE, description: "Objects and datasets, and the store itself, whose last attempt failed"}
    - suspended: {usage: GAUGE, description: "1 if a suspension, the brake or a copy stops deletion"}
    - read_time_seconds: {usage: GAUGE, description: "When the query ran, or 0 for a role outside pg_monitor"}

# This judges up to 20,000 objects of each dataset, so its answer is kept for five minutes.
pg_reclaim_held:
  cache_seconds: 300
  query: |
    SELECT current_database() AS datname, coalesce(store, '') AS store, coalesce(hold, '') AS hold,
           coalesce(sum(objects), 0) AS objects, coalesce(sum(bytes), 0) AS bytes,
           coalesce(extract(epoch FROM now() - min(oldest)), 0) AS oldest_seconds,
           pg_has_role('pg_monitor', 'USAGE')::int * extract(epoch FROM now()) AS read_time_seconds
    FROM (SELECT) one_row LEFT JOIN reclaim.oldest_holds ON true
    GROUP BY store, hold
  metrics:
    - datname: {usage: LABEL, description: Database}
    - store: {usage: LABEL, description: Store}
    - hold: {usage: LABEL, description: Kind of hold}
    - objects: {usage: GAUGE, description: Holds of this kind}
    - bytes: {usage: GAUGE, description: Size of the objects that they keep}
    - oldest_seconds: {usage: GAUGE, description: Age of the oldest}
    - read_time_seconds: {usage: GAUGE, description: "When the query ran, or 0 for a role outside pg_monitor"}

pg_reclaim_partitioned:
  query: |
    SELECT current_database() AS datname, coalesce(store, '') AS store, coalesce(tbl::text, '') AS tbl,
           coalesce(partitions, 0) AS partitions, coalesce(premake, 0) AS premake,
           least(coalesce(headroom, -1), 1000000) AS headroom, coalesce(default_rows, 0) AS default_rows,
           coalesce(extract(epoch FROM now() - locked_since), 0) AS locked_seconds,
           pg_has_role('pg_monitor', 'USAGE')::int * extract(epoch FROM now()) AS read_time_seconds
    FROM (SELECT) one_row LEFT JOIN reclaim.partitioned ON true
  metrics:
    - datname: {usage: LABEL, description: Database}
    - store: {usage: LABEL, description: Store}
    - tbl: {usage: LABEL, description: Its table}
    - partitions: {usage: GAUGE, description: Partitions of the table}
    - premake: {usage: GAUGE, description: Partitions that are to be ready beyond the current one}
    - headroom: {usage: GAUGE, description: "Room left for new rows, in partitions, or -1 while the table is locked"}
    - default_rows: {usage: GAUGE, description: "Rows in the DEFAULT partition, counted up to a million"}
    - locked_seconds: {usage: GAUGE, description: "How long a lock has kept a partition from being made, sealed or dropped"}
    - read_time_seconds: {usage: GAUGE, description: "When the query ran, or 0 for a role outside pg_monitor"}

pg_reclaim_cursor:
  query: |
    SELECT current_database() AS datname, coalesce(topic, '') AS topic, coalesce(cursor, '') AS cursor,
           coalesce(backlog_entries, 0) AS backlog_entries, coalesce(backlog_bytes, 0) AS backlog_bytes,
           coalesce(extract(epoch FROM backlog_age), 0) AS backlog_seconds,
           extract(epoch FROM least(coalesce(backlog_age, '0'),
                                    CASE WHEN slot IS NULL THEN now() - moved_at END)) AS lag_seconds,
           (problem IS NOT NULL)::int AS broken,
           pg_has_role('pg_monitor', 'USAGE')::int * extract(epoch FROM now()) AS read_time_seconds
    FROM (SELECT) one_row LEFT JOIN reclaim.cursors ON true
  metrics:
    - datname: {usage: LABEL, description: Database}
    - topic: {usage: LABEL, description: Topic}
    - cursor: {usage: LABEL, description: Cursor}
    - backlog_entries: {usage: GAUGE, description: Entries or ids that the cursor has not passed}
    - backlog_bytes: {usage: GAUGE, description: Their size}
    - backlog_seconds: {usage: GAUGE, description: Age of the ledger or partition that has the oldest}
    - lag_seconds: {usage: GAUGE, description: How long the cursor has stood still before a backlog}
    - broken: {usage: GAUGE, description: 1 if its slot or query gives no position}
    - read_time_seconds: {usage: GAUGE, description: "When the query ran, or 0 for a role outside pg_monitor"}
