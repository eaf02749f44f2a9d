# Queries for the Prometheus PostgreSQL exporter: pass this file as
# --extend.query-path, and connect as a member of pg_monitor.

pg_reclaim:
  query: |
    SELECT current_database() AS datname, store, live_objects, live_bytes,
           condemned_objects, condemned_bytes,
           freed_objects AS freed_objects_total, freed_bytes AS freed_bytes_total,
           coalesce(extract(epoch FROM now() - oldest_overdue), 0) AS overdue_seconds,
           failures, (suspension IS NOT NULL)::int AS suspended
    FROM reclaim.status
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

# This judges every object, so its answer is kept for five minutes.
pg_reclaim_held:
  cache_seconds: 300
  query: |
    SELECT current_database() AS datname, store, hold,
           sum(objects) AS objects, sum(bytes) AS bytes,
           coalesce(extract(epoch FROM now() - min(oldest)), 0) AS oldest_seconds
    FROM reclaim.holds
    GROUP BY store, hold
  metrics:
    - datname: {usage: LABEL, description: Database}
    - store: {usage: LABEL, description: Store}
    - hold: {usage: LABEL, description: Kind of hold}
    - objects: {usage: GAUGE, description: Holds of this kind}
    - bytes: {usage: GAUGE, description: Size of the objects that they keep}
    - oldest_seconds: {usage: GAUGE, description: Age of the oldest}
