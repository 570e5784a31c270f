# A gateway: takes OTLP from the collectors of many nodes and serves it to
# Prometheus. Scrape it with honor_labels: true, or all nodes get the gateway's
# instance label. It suits up to about 200 nodes; docs/deploying.md explains it.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:LISTEN_ADDRESS:-localhost}:${env:OTLP_GRPC_PORT:-4317}
      http:
        endpoint: ${env:LISTEN_ADDRESS:-localhost}:${env:OTLP_HTTP_PORT:-4318}

exporters:
  prometheus:
    endpoint: ${env:LISTEN_ADDRESS:-localhost}:${env:PORT:-9401}
    translation_strategy: UnderscoreEscapingWithSuffixes
    without_scope_info: true
    metric_expiration: 1m # a node that dies cannot end its own series
  debug: # prints the log records; put your log store's exporter in its place
    verbosity: normal
    use_internal_logger: false

extensions:
  exit_deadline: {} # ends the process 4 s after SIGTERM, whatever it waits for

service:
  extensions: [exit_deadline]
  telemetry:
    logs:
      disable_stacktrace: true
    metrics:
      level: none # or the collector would also listen on port 8888
  pipelines:
    metrics:
      receivers: [otlp]
      exporters: [prometheus]
    logs:
      receivers: [otlp]
      exporters: [debug]
