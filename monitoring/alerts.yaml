# Prometheus alerts on the metrics of queries.yaml.

groups:
  - name: pg_reclaim
    rules:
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

      # These holds are meant to pass. Rows, pins, retention and grace may last.
      - alert: PgReclaimLongHeld
        expr: pg_reclaim_held_oldest_seconds{hold=~"snapshot|lock|older_segment|unflushed|flushing|cursor|session|node"} > 7 * 86400
        labels: {severity: info}
        annotations:
          summary: "Hold {{ $labels.hold }} has kept space in store {{ $labels.store }} for a week: see reclaim.holds"
