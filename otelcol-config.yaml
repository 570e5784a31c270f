# Serves this machine's GPUs to Prometheus. docs/configuration.md explains each
# setting and variable; a variable that is empty counts as unset.
receivers:
  nvidia_gpu:
    collection_interval: 10s
    names: [gpuwhy, nsys_exporter]
    replay:
      path: ${env:REPLAY:-}
    nsys:
      path: ${env:SQLITE:-}
      command: ${env:COMMAND:-}
      output: ${env:OUTPUT:-report}
      metrics: ${env:METRIC:-SMs Active,GR Active}
      interval_seconds: ${env:INTERVAL:-60}
    dcgm:
      endpoint: ${env:DCGM:-}
    servers:
      endpoints: ${env:SERVERS:-}
    triton:
      endpoints: ${env:TRITON:-}
    owners:
      kubelet_socket: ${env:KUBELET_SOCKET:-}
      slurm_job_dir: ${env:SLURM_JOB_DIR:-}

exporters:
  prometheus:
    endpoint: ${env:LISTEN_ADDRESS:-localhost}:${env:PORT:-9401}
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
