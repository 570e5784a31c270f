# Pushes metrics and log records to a gateway, in place of being scraped.
alternateConfig:
  exporters:
    otlp_grpc:
      endpoint: gpuwhy-gateway:4317 # gateway-values.yaml, in the same namespace
      tls: {insecure: true}
      # One sender keeps the order, so that a series that ended stays so. The queue
      # holds five minutes; the counters are cumulative, and lose nothing after that.
      sending_queue: {num_consumers: 1, queue_size: 30}
  service:
    pipelines:
      metrics:
        exporters: [otlp_grpc]
      logs:
        receivers: [nvidia_gpu]
        exporters: [otlp_grpc]

# Scraping both the nodes and the gateway would give every series twice.
podMonitor:
  enabled: false
ports:
  prometheus: {enabled: false}
