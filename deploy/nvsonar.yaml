# Takes the place of NVSonar's exporter: its port and its series, with gpuwhy's own
# beside them. See docs/migrating.md. A variable that is empty counts as unset.
receivers:
  nvidia_gpu:
    collection_interval: 2s
    names: [gpuwhy, nvsonar]
    # These would become job and instance labels, and clash with those of the scrape.
    resource_attributes:
      service.name: {enabled: false}
      service.instance.id: {enabled: false}

exporters:
  prometheus:
    endpoint: ${env:LISTEN_ADDRESS:-localhost}:${env:PORT:-9100}
    translation_strategy: UnderscoreEscapingWithSuffixes
    without_scope_info: true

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
      receivers: [nvidia_gpu]
      exporters: [prometheus]
