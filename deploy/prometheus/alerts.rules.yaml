# Put the address of your copy of the manual before each runbook_url. The alerts
# look back a few minutes, so that one failed scrape neither ends nor delays them.
groups:
  - name: gpuwhy-alerts
    interval: 1m
    rules:
      # The finding, not the counter: it holds for ten minutes from any XID, the first
      # included, and is critical only for those that need a reset or a technician.
      - alert: GpuwhyXID
        expr: group by (instance, gpu) (last_over_time(gpuwhy_finding{source="nvml", finding="xid", severity="critical"}[2m]))
        labels: {severity: critical}
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.instance }} had an XID that needs a reset or a repair
          description: >-
            XIDs since the collector started:
            {{- range printf "max by (xid) (last_over_time(gpuwhy_xid_errors_total{source='nvml', instance=%q, gpu=%q}[2m]))" $labels.instance $labels.gpu | query | sortByLabel "xid" }}
            {{ .Labels.xid }}{{ end }}
          runbook_url: docs/fleet.md#gpuwhyxid

      - alert: GpuwhyGPUUnhealthy
        expr: |
          min by (instance, gpu) (max_over_time(gpuwhy_health_score{source="nvml"}[2m])) < 50
          unless on (instance, gpu) last_over_time(gpuwhy_finding{source="nvml", finding="xid", severity="critical"}[2m])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.instance }} has a health of {{ $value }} out of 100
          runbook_url: docs/fleet.md#gpuwhygpuunhealthy

      # The verdict also holds for a GPU that waits for a slow rank, or for one that
      # evaluates. Memory in use, here or on another rank, shows that the job moves.
      # The offset asks for ten whole minutes: a new job's mean is of its start-up alone.
      - alert: GpuwhyJobStalled
        expr: |
          count by (instance, k8s_namespace_name, workload) (
            (avg_over_time(gpuwhy_bottleneck{source="nvml", verdict="stalled"}[10m]) >= 0.75)
            * on (instance, hw_id, k8s_namespace_name, k8s_pod_name, slurm_job_id) group_left (workload)
            (gpu_workload:gpuwhy_gpu:info and gpu_workload:gpuwhy_gpu:info offset 10m)
            unless on (instance, hw_id) avg_over_time(gpuwhy_memory_activity_ratio{source="nvml"}[10m]) > 0.05)
          unless on (k8s_namespace_name, workload) gpu_reading:gpuwhy_rank:avg10m{reading="memory_busy"} > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Workload {{ $labels.workload }} has GPUs on {{ $labels.instance }} that read as busy and do no work
          runbook_url: docs/fleet.md#gpuwhyjobstalled

      # A pause stays in the ten-minute means after its end, so this asks for a lag of 15 minutes.
      - alert: GpuwhyStraggler
        expr: gpu_metric:gpuwhy_straggler:lag
        for: 25m
        labels: {severity: warning}
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.instance }} holds workload {{ $labels.workload }} back ({{ $labels.metric }})
          runbook_url: docs/fleet.md#gpuwhystraggler

      # A server at part load reads as starved too.
      - alert: GpuwhyJobStarved
        expr: |
          avg by (instance, k8s_namespace_name, workload) (
            avg_over_time(gpuwhy_bottleneck{source="nvml", verdict="data_starved"}[10m])
            * on (instance, hw_id, k8s_namespace_name, k8s_pod_name, slurm_job_id) group_left (workload) gpu_workload:gpuwhy_gpu:info
            unless on (k8s_namespace_name, k8s_pod_name, slurm_job_id) pod:gpuwhy_replica:info
            unless on (hw_id) last_over_time(gpuwhy_model_gpu[10m])
          ) >= 0.75
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: The GPUs of workload {{ $labels.workload }} on {{ $labels.instance }} keep waiting for the host
          runbook_url: docs/fleet.md#gpuwhyjobstarved

      - alert: GpuwhyDriverDown
        expr: max by (instance) (max_over_time(gpuwhy_source_up{source="nvml"}[2m])) == 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: The NVIDIA driver of {{ $labels.instance }} does not answer
          runbook_url: docs/fleet.md#gpuwhydriverdown
