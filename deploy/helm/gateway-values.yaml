# The gateway that overlays/otlp.yaml sends to. It is a release of its own of the
# opentelemetry-collector chart: use it without values.yaml.
mode: deployment
fullnameOverride: gpuwhy-gateway

# Two at once would each hold an old copy of some node's series.
replicaCount: 1
rollout:
  strategy: Recreate

image:
  repository: "" # yours: no image is published
  tag: 0.1.0-slim

alternateConfig:
  receivers:
    otlp:
      protocols:
        grpc:
          endpoint: "[${env:MY_POD_IP}]:4317" # the brackets suit IPv4 too
  processors:
    memory_limiter: {check_interval: 1s, limit_percentage: 90, spike_limit_percentage: 10}
  exporters:
    prometheus:
      endpoint: "[${env:MY_POD_IP}]:9401"
      translation_strategy: UnderscoreEscapingWithSuffixes
      without_scope_info: true
      metric_expiration: 1m # a node that dies cannot end its own series
    debug: # prints the log records; put your log store's exporter in its place
      verbosity: normal
      use_internal_logger: false
  extensions:
    health_check:
      endpoint: "[${env:MY_POD_IP}]:13133"
    exit_deadline: {} # ends the process 4 s after SIGTERM, whatever it waits for
  service:
    extensions: [health_check, exit_deadline]
    telemetry:
      logs: {disable_stacktrace: true}
      metrics: {level: none}
    pipelines:
      metrics:
        receivers: [otlp]
        processors: [memory_limiter]
        exporters: [prometheus]
      logs:
        receivers: [otlp]
        processors: [memory_limiter]
        exporters: [debug]

serviceAccount:
  automountServiceAccountToken: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}

# Memory grows with the number of series. The scrape is too slow long before it runs out: see docs/deploying.md.
resources:
  requests: {cpu: 250m, memory: 1Gi}
  limits: {cpu: "2", memory: 4Gi}

livenessProbe:
  httpGet: {port: 13133, path: /}
  timeoutSeconds: 5
readinessProbe:
  httpGet: {port: 13133, path: /}
  timeoutSeconds: 5

ports:
  prometheus: {enabled: true, containerPort: 9401, servicePort: 9401, protocol: TCP}
  otlp: {enabled: true, containerPort: 4317, servicePort: 4317}
  otlp-http: {enabled: false}
  jaeger-compact: {enabled: false}
  jaeger-thrift: {enabled: false}
  jaeger-grpc: {enabled: false}
  zipkin: {enabled: false}

podMonitor:
  enabled: true
  metricsEndpoints:
    - port: prometheus
      interval: 15s # under 30s, for which a new owner's counters read 0
      scrapeTimeout: 15s
      honorLabels: true # or all nodes would get the gateway's instance label
      relabelings:
        # For Prometheus's own series, such as up.
        - {action: replace, targetLabel: job, replacement: gpuwhy-gateway}
        # These name the gateway's pod, and would pass for the GPU's owner.
        - {action: labeldrop, regex: namespace|pod|container|endpoint}
