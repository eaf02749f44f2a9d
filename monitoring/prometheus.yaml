# What Prometheus needs for prometheus-sql-exporter.yaml.  It turns
# sql_pg_reclaim{col="failures"} into pg_reclaim_failures, as the alerts expect.

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: pg_reclaim
    static_configs:
      - targets: ['127.0.0.1:9237']
    metric_relabel_configs:
      - source_labels: [__name__, col]
        regex: sql_(pg_reclaim.*);(.+)
        target_label: __name__
        replacement: ${1}_${2}
      - {action: labeldrop, regex: col}
