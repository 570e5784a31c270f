# gpuwhy on every GPU node, for the opentelemetry-collector chart.
# docs/deploying.md has the commands and explains the overlays.
#
# Helm merges maps but replaces lists. So an overlay that sets a list repeats its
# items. owners-and-host.yaml and gke.yaml come last, and hold the volumes of all.
mode: daemonset
fullnameOverride: gpuwhy

image:
  repository: "" # yours: no image is published
  tag: 0.1.0-slim

command:
  # Without this gate, health_check ignores the state of the receiver.
  extraArgs: [--feature-gates=+extension.healthcheck.useComponentStatus]

alternateConfig:
  receivers:
    nvidia_gpu:
      host_name: ${env:OTEL_K8S_NODE_NAME}
      names: [gpuwhy]
      nvml:
        kernel_log: "" # only a privileged container may open /dev/kmsg
  exporters:
    prometheus:
      endpoint: "[${env:MY_POD_IP}]:9401" # the brackets suit IPv4 too
      translation_strategy: UnderscoreEscapingWithSuffixes
      without_scope_info: true
  extensions:
    health_check:
      http:
        endpoint: "[${env:MY_POD_IP}]:13133"
        status: {path: /}
      component_health:
        include_permanent_errors: true # the faults that only a restart cures
    exit_deadline: {} # or a silent gateway holds up the exit for each queued request
  service:
    extensions: [health_check, exit_deadline]
    telemetry:
      logs: {disable_stacktrace: true}
      metrics: {level: none}
    pipelines:
      metrics:
        receivers: [nvidia_gpu]
        exporters: [prometheus]

# NVIDIA's runtime gives the pod every GPU and the driver's library. The pod asks
# for no nvidia.com/gpu, so the scheduler keeps them all.
runtimeClassName: nvidia
extraEnvs:
  - {name: NVIDIA_VISIBLE_DEVICES, value: all}
  - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}

# A GPU node has the GPU Operator's label, or Node Feature Discovery's for NVIDIA's PCI vendor id.
# An open NVML handle blocks a driver upgrade or a MIG change, so the pod leaves while the operator
# pauses its clients (from 26.7) or dcgm-exporter (any version). NotIn also passes a node with neither label.
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: nvidia.com/gpu.present, operator: In, values: ["true"]}
            - &clients-run
              key: nvidia.com/gpu.deploy.client
              operator: NotIn
              values: &paused
                - paused-for-driver-upgrade
                - paused-for-mig-change
                - paused-for-mig-change_paused-for-driver-upgrade
            - &exporter-runs {key: nvidia.com/gpu.deploy.dcgm-exporter, operator: NotIn, values: *paused}
        - matchExpressions: [{key: feature.node.kubernetes.io/pci-10de.present, operator: In, values: ["true"]}, *clients-run, *exporter-runs]
        - matchExpressions: [{key: feature.node.kubernetes.io/pci-0300_10de.present, operator: In, values: ["true"]}, *clients-run, *exporter-runs]
        - matchExpressions: [{key: feature.node.kubernetes.io/pci-0302_10de.present, operator: In, values: ["true"]}, *clients-run, *exporter-runs]
# A node that was tainted for a bad GPU is the one to watch.
tolerations:
  - {operator: Exists, effect: NoSchedule}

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

# Only nsys writes here. It is not in that overlay, as other overlays set the volumes.
extraVolumes:
  - {name: tmp, emptyDir: {sizeLimit: 2Gi}}
extraVolumeMounts:
  - {name: tmp, mountPath: /tmp}

resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {cpu: 500m, memory: 512Mi} # the chart sets GOMEMLIMIT to 80% of this

livenessProbe:
  httpGet: {port: 13133, path: /}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 3
readinessProbe:
  httpGet: {port: 13133, path: /}
  timeoutSeconds: 5

rollout:
  rollingUpdate: {maxUnavailable: 10%}

ports:
  prometheus: {enabled: true, containerPort: 9401, servicePort: 9401, protocol: TCP}
  otlp: {enabled: false}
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
      honorLabels: true # keeps job="gpuwhy", and the node's name as instance
      relabelings:
        # The same two for Prometheus's own series, such as up.
        - {action: replace, targetLabel: job, replacement: gpuwhy}
        - {action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_node_name]}
        # These name gpuwhy's pod, and would pass for the GPU's owner.
        - {action: labeldrop, regex: namespace|pod|container|endpoint}
