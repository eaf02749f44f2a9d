# Prometheus alerts on the metrics of any exporter that is configured in this folder.

groups:
  - name: pg_reclaim
    rules:
      # Without metrics no other alert can fire. Some exporters repeat their last
      # values after a failure, so the time of reading has to change.
      - alert: PgReclaimMetricsAbsent
        expr: |
          group without (store, hold) (last_over_time(pg_reclaim_read_time_seconds[1d]))
            unless group without (store, hold) (changes(pg_reclaim_read_time_seconds[10m]) > 0)
          or absent_over_time(pg_reclaim_read_time_seconds[10m])
        for: 10m
        labels: {severity: warning, view: status}
        annotations:
          summary: "No new metrics from reclaim.status {{ $labels.datname }}: check the exporter, its log, and that its role is in pg_monitor"

      - alert: PgReclaimMetricsAbsent
        expr: |
          group without (store, hold) (last_over_time(pg_reclaim_held_read_time_seconds[1d]))
            unless group without (store, hold) (changes(pg_reclaim_held_read_time_seconds[10m]) > 0)
          or absent_over_time(pg_reclaim_held_read_time_seconds[10m])
        for: 10m
        labels: {severity: warning, view: holds}
        annotations:
          summary: "No new metrics from reclaim.oldest_holds {{ $labels.datname }}: check the exporter, its log, and that its role is in pg_monitor"

      - alert: PgReclaimMetricsAbsent
        expr: |
          group without (store, tbl) (last_over_time(pg_reclaim_partitioned_read_time_seconds[1d]))
            unless group without (store, tbl) (changes(pg_reclaim_partitioned_read_time_seconds[10m]) > 0)
          or absent_over_time(pg_reclaim_partitioned_read_time_seconds[10m])
        for: 10m
        labels: {severity: warning, view: partitioned}
        annotations:
          summary: "No new metrics from reclaim.partitioned {{ $labels.datname }}: check the exporter, its log, and that its role is in pg_monitor"

      - alert: PgReclaimMetricsAbsent
        expr: |
          group without (topic, cursor) (last_over_time(pg_reclaim_cursor_read_time_seconds[1d]))
            unless group without (topic, cursor) (changes(pg_reclaim_cursor_read_time_seconds[10m]) > 0)
          or absent_over_time(pg_reclaim_cursor_read_time_seconds[10m])
        for: 10m
        labels: {severity: warning, view: cursors}
        annotations:
          summary: "No new metrics from reclaim.cursors {{ $labels.datname }}: check the exporter, its log, and that its role is in pg_monitor"

      - alert: PgReclaimCursorLag
        expr: pg_reclaim_cursor_lag_seconds > 1800 or pg_reclaim_cursor_broken == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Cursor {{ $labels.cursor }} of topic {{ $labels.topic }} has a backlog and does not move: see reclaim.cursors"

      - alert: PgReclaimLowHeadroom
        expr: pg_reclaim_partitioned_headroom >= 0 < 1 and pg_reclaim_partitioned_premake > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Table {{ $labels.tbl }} is running out of partitions, and INSERTs may fail: see reclaim.partitioned"

      - alert: PgReclaimRowsInDefault
        expr: pg_reclaim_partitioned_default_rows > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Table {{ $labels.tbl }} has rows in its DEFAULT partition, where they never expire: see reclaim.partitioned"

      - alert: PgReclaimLockedOut
        expr: pg_reclaim_partitioned_locked_seconds > 3600
        labels: {severity: warning}
        annotations:
          summary: "A lock has kept partitions of {{ $labels.tbl }} from coming or going for an hour: see reclaim.partitioned"

      # The view works this out, so it also fires when no pass runs at all.
      - alert: PgReclaimOverdue
        expr: pg_reclaim_overdue_seconds > 3600
        labels: {severity: warning}
        annotations:
          summary: "Store {{ $labels.store }} has an object over an hour past its grace: see reclaim.holds"

      - alert: PgReclaimFailing
        expr: pg_reclaim_failures > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Store {{ $labels.store }} keeps failing: see last_error in reclaim.status"

      - alert: PgReclaimSuspended
        expr: pg_reclaim_suspended == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Store {{ $labels.store }} is suspended: see reclaim.status"

      - alert: PgReclaimMentioned
        expr: pg_reclaim_held_objects{hold="mention"} > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A column that is not tracked names objects of store {{ $labels.store }}: see reclaim.holds, and the hints of reclaim_explain()"

      # These holds are meant to pass. Rows, pins, retention and grace may last.
      - alert: PgReclaimLongHeld
        expr: pg_reclaim_held_oldest_seconds{hold=~"snapshot|lock|older_segment|unflushed|flushing|cursor|session|node"} > 7 * 86400
        labels: {severity: info}
        annotations:
          summary: "Hold {{ $labels.hold }} has kept space in store {{ $labels.store }} for a week: see reclaim.holds"
