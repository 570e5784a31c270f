# Pushes metrics to Prometheus 3, in place of being scraped. Use this or otlp.yaml.
# There is no pipeline for log records, which Prometheus does not take.
alternateConfig:
  receivers:
    nvidia_gpu:
      collection_interval: 15s # under 30s, for which a new owner's counters read 0
  exporters:
    otlp_http:
      endpoint: "" # yours, such as http://prometheus:9090/api/v1/otlp
      # One sender keeps the order, without which Prometheus refuses a push. The queue holds 15 minutes.
      sending_queue: {num_consumers: 1, queue_size: 60}
      # It never gives up, and is back soon, as the rules do not wait for late samples.
      retry_on_failure: {initial_interval: 1s, max_interval: 10s, max_elapsed_time: 0s}
  service:
    pipelines:
      metrics:
        exporters: [otlp_http]

podMonitor:
  enabled: false
ports:
  prometheus: {enabled: false}
