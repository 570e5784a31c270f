# Pushes this machine's GPUs to Prometheus 3, and listens on no port. docs/deploying.md explains it.
# There is no pipeline for log records, which Prometheus does not take.
receivers:
  nvidia_gpu:
    collection_interval: 15s # under 30s, for which a new owner's counters read 0
    names: [gpuwhy]
    host_name: ${env:NODE_NAME:-}
    servers:
      endpoints: ${env:SERVERS:-}
    owners:
      kubelet_socket: ${env:KUBELET_SOCKET:-}
      slurm_job_dir: ${env:SLURM_JOB_DIR:-}

exporters:
  otlp_http:
    endpoint: ${env:OTLP_ENDPOINT} # such as http://prometheus:9090/api/v1/otlp
    # One sender keeps the order, without which Prometheus refuses a push. The queue holds 15 minutes.
    sending_queue: {num_consumers: 1, queue_size: 60}
    # It never gives up, and is back soon, as the rules do not wait for late samples.
    retry_on_failure: {initial_interval: 1s, max_interval: 10s, max_elapsed_time: 0s}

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
      exporters: [otlp_http]
