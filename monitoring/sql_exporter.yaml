# A configuration for burningalchemist/sql_exporter, with the queries and the
# metrics of queries.yaml.  Set the connection, as a member of pg_monitor.

global:
  scrape_timeout: 1m

target:
  data_source_name: 'postgres://prometheus@/app?host=/var/run/postgresql&sslmode=disable'
  collectors: [pg_reclaim, pg_reclaim_held, pg_reclaim_partitioned, pg_reclaim_cursor]

collectors:
  - collector_name: pg_reclaim
    queries:
      - query_name: pg_reclaim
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
      - {metric_name: pg_reclaim_live_objects, type: gauge, help: Known objects that their rule keeps,
         query_ref: pg_reclaim, key_labels: [datname, store], values: [live_objects]}
      - {metric_name: pg_reclaim_live_bytes, type: gauge, help: Their size,
         query_ref: pg_reclaim, key_labels: [datname, store], values: [live_bytes]}
      - {metric_name: pg_reclaim_condemned_objects, type: gauge, help: Objects that are condemned or deleting,
         query_ref: pg_reclaim, key_labels: [datname, store], values: [condemned_objects]}
      - {metric_name: pg_reclaim_condemned_bytes, type: gauge, help: Their size,
         query_ref: pg_reclaim, key_labels: [datname, store], values: [condemned_bytes]}
      - {metric_name: pg_reclaim_freed_objects_total, type: counter, help: Objects deleted,
         query_ref: pg_reclaim, key_labels: [datname, store], values: [freed_objects_total]}
      - {metric_name: pg_reclaim_freed_bytes_total, type: counter, help: Bytes freed,
         query_ref: pg_reclaim, key_labels: [datname, store], values: [freed_bytes_total]}
      - {metric_name: pg_reclaim_overdue_seconds, type: gauge, help: How long past its grace the oldest condemned object is,
         query_ref: pg_reclaim, key_labels: [datname, store], values: [overdue_seconds]}
      - {metric_name: pg_reclaim_failures, type: gauge, help: "Objects and datasets, and the store itself, whose last attempt failed",
         query_ref: pg_reclaim, key_labels: [datname, store], values: [failures]}
      - {metric_name: pg_reclaim_suspended, type: gauge, help: "1 if a suspension, the brake or a copy stops deletion",
         query_ref: pg_reclaim, key_labels: [datname, store], values: [suspended]}
      - {metric_name: pg_reclaim_read_time_seconds, type: gauge, help: "When the query ran, or 0 for a role outside pg_monitor",
         query_ref: pg_reclaim, key_labels: [datname, store], values: [read_time_seconds]}

  # This judges up to 20,000 objects of each dataset, so its answer is kept for five minutes.
  - collector_name: pg_reclaim_held
    min_interval: 5m
    queries:
      - query_name: pg_reclaim_held
        query: |
          SELECT current_database() AS datname, coalesce(store, '') AS store, coalesce(hold, '') AS hold,
                 coalesce(sum(objects), 0) AS objects, coalesce(sum(bytes), 0) AS bytes,
                 coalesce(extract(epoch FROM now() - min(oldest)), 0) AS oldest_seconds,
                 pg_has_role('pg_monitor', 'USAGE')::int * extract(epoch FROM now()) AS read_time_seconds
          FROM (SELECT) one_row LEFT JOIN reclaim.oldest_holds ON true
          GROUP BY store, hold
    metrics:
      - {metric_name: pg_reclaim_held_objects, type: gauge, help: Holds of this kind,
         query_ref: pg_reclaim_held, key_labels: [datname, store, hold], values: [objects]}
      - {metric_name: pg_reclaim_held_bytes, type: gauge, help: Size of the objects that they keep,
         query_ref: pg_reclaim_held, key_labels: [datname, store, hold], values: [bytes]}
      - {metric_name: pg_reclaim_held_oldest_seconds, type: gauge, help: Age of the oldest,
         query_ref: pg_reclaim_held, key_labels: [datname, store, hold], values: [oldest_seconds]}
      - {metric_name: pg_reclaim_held_read_time_seconds, type: gauge, help: "When the query ran, or 0 for a role outside pg_monitor",
         query_ref: pg_reclaim_held, key_labels: [datname, store, hold], values: [read_time_seconds]}

  - collector_name: pg_reclaim_partitioned
    queries:
      - query_name: pg_reclaim_partitioned
        query: |
          SELECT current_database() AS datname, coalesce(store, '') AS store, coalesce(tbl::text, '') AS tbl,
                 coalesce(partitions, 0) AS partitions, coalesce(premake, 0) AS premake,
                 least(coalesce(headroom, -1), 1000000) AS headroom, coalesce(default_rows, 0) AS default_rows,
                 coalesce(extract(epoch FROM now() - locked_since), 0) AS locked_seconds,
                 pg_has_role('pg_monitor', 'USAGE')::int * extract(epoch FROM now()) AS read_time_seconds
          FROM (SELECT) one_row LEFT JOIN reclaim.partitioned ON true
    metrics:
      - {metric_name: pg_reclaim_partitioned_partitions, type: gauge, help: Partitions of the table,
         query_ref: pg_reclaim_partitioned, key_labels: [datname, store, tbl], values: [partitions]}
      - {metric_name: pg_reclaim_partitioned_premake, type: gauge, help: Partitions that are to be ready beyond the current one,
         query_ref: pg_reclaim_partitioned, key_labels: [datname, store, tbl], values: [premake]}
      - {metric_name: pg_reclaim_partitioned_headroom, type: gauge, help: "Room left for new rows, in partitions, or -1 while the table is locked",
         query_ref: pg_reclaim_partitioned, key_labels: [datname, store, tbl], values: [headroom]}
      - {metric_name: pg_reclaim_partitioned_default_rows, type: gauge, help: "Rows in the DEFAULT partition, counted up to a million",
         query_ref: pg_reclaim_partitioned, key_labels: [datname, store, tbl], values: [default_rows]}
      - {metric_name: pg_reclaim_partitioned_locked_seconds, type: gauge, help: "How long a lock has kept a partition from being made, sealed or dropped",
         query_ref: pg_reclaim_partitioned, key_labels: [datname, store, tbl], values: [locked_seconds]}
      - {metric_name: pg_reclaim_partitioned_read_time_seconds, type: gauge, help: "When the query ran, or 0 for a role outside pg_monitor",
         query_ref: pg_reclaim_partitioned, key_labels: [datname, store, tbl], values: [read_time_seconds]}

  - collector_name: pg_reclaim_cursor
    queries:
      - query_name: pg_reclaim_cursor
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
      - {metric_name: pg_reclaim_cursor_backlog_entries, type: gauge, help: Entries or ids that the cursor has not passed,
         query_ref: pg_reclaim_cursor, key_labels: [datname, topic, cursor], values: [backlog_entries]}
      - {metric_name: pg_reclaim_cursor_backlog_bytes, type: gauge, help: Their size,
         query_ref: pg_reclaim_cursor, key_labels: [datname, topic, cursor], values: [backlog_bytes]}
      - {metric_name: pg_reclaim_cursor_backlog_seconds, type: gauge, help: Age of the ledger or partition that has the oldest,
         query_ref: pg_reclaim_cursor, key_labels: [datname, topic, cursor], values: [backlog_seconds]}
      - {metric_name: pg_reclaim_cursor_lag_seconds, type: gauge, help: How long the cursor has stood still before a backlog,
         query_ref: pg_reclaim_cursor, key_labels: [datname, topic, cursor], values: [lag_seconds]}
      - {metric_name: pg_reclaim_cursor_broken, type: gauge, help: 1 if its slot or query gives no position,
         query_ref: pg_reclaim_cursor, key_labels: [datname, topic, cursor], values: [broken]}
      - {metric_name: pg_reclaim_cursor_read_time_seconds, type: gauge, help: "When the query ran, or 0 for a role outside pg_monitor",
         query_ref: pg_reclaim_cursor, key_labels: [datname, topic, cursor], values: [read_time_seconds]}
