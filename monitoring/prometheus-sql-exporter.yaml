# A configuration for justwatchcom/sql_exporter, which is Debian's
# prometheus-sql-exporter, with the queries of queries.yaml.  Set the
# connections, as a member of pg_monitor.  The exporter names metrics in its own
# way: scrape it as prometheus.yaml does.

jobs:
  - name: pg_reclaim
    interval: 1m
    connections: &connections
      - 'postgres://prometheus@/app?host=/var/run/postgresql&sslmode=disable'
    queries:
      - name: pg_reclaim
        help: The view reclaim.status
        labels: [datname, store]
        values: [live_objects, live_bytes, condemned_objects, condemned_bytes, freed_objects_total,
                 freed_bytes_total, overdue_seconds, failures, suspended,
                 read_time_seconds]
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

  # This judges up to 20,000 objects of each dataset, so it runs less often.
  - name: pg_reclaim_held
    interval: 5m
    connections: *connections
    queries:
      - name: pg_reclaim_held
        help: The view reclaim.holds
        labels: [datname, store, hold]
        values: [objects, bytes, oldest_seconds, read_time_seconds]
        query: |
          SELECT current_database() AS datname, coalesce(store, '') AS store, coalesce(hold, '') AS hold,
                 coalesce(sum(objects), 0) AS objects, coalesce(sum(bytes), 0) AS bytes,
                 coalesce(extract(epoch FROM now() - min(oldest)), 0) AS oldest_seconds,
                 pg_has_role('pg_monitor', 'USAGE')::int * extract(epoch FROM now()) AS read_time_seconds
          FROM (SELECT) one_row LEFT JOIN reclaim.oldest_holds ON true
          GROUP BY store, hold

  - name: pg_reclaim_partitioned
    interval: 1m
    connections: *connections
    queries:
      - name: pg_reclaim_partitioned
        help: The view reclaim.partitioned
        labels: [datname, store, tbl]
        values: [partitions, premake, headroom, default_rows, locked_seconds, read_time_seconds]
        query: |
          SELECT current_database() AS datname, coalesce(store, '') AS store, coalesce(tbl::text, '') AS tbl,
                 coalesce(partitions, 0) AS partitions, coalesce(premake, 0) AS premake,
                 least(coalesce(headroom, -1), 1000000) AS headroom, coalesce(default_rows, 0) AS default_rows,
                 coalesce(extract(epoch FROM now() - locked_since), 0) AS locked_seconds,
                 pg_has_role('pg_monitor', 'USAGE')::int * extract(epoch FROM now()) AS read_time_seconds
          FROM (SELECT) one_row LEFT JOIN reclaim.partitioned ON true

  - name: pg_reclaim_cursor
    interval: 1m
    connections: *connections
    queries:
      - name: pg_reclaim_cursor
        help: The view reclaim.cursors
        labels: [datname, topic, cursor]
        values: [backlog_entries, backlog_bytes, backlog_seconds, lag_seconds, broken, read_time_seconds]
        query: |
          SELECT current_database() AS datname, coalesce(topic, '') AS topic, coalesce(cursor, '') AS cursor,
                 coalesce(backlog_entries, 0) AS backlog_entries, coalesce(backlog_bytes, 0) AS backlog_bytes,
                 coalesce(extract(epoch FROM backlog_age), 0) AS backlog_seconds,
                 extract(epoch FROM least(coalesce(backlog_age, '0'),
                                          CASE WHEN slot IS NULL THEN now() - moved_at END)) AS lag_seconds,
                 (problem IS NOT NULL)::int AS broken,
                 pg_has_role('pg_monitor', 'USAGE')::int * extract(epoch FROM now()) AS read_time_seconds
          FROM (SELECT) one_row LEFT JOIN reclaim.cursors ON true
