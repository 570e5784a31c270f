# Put the address of your copy of the manual before each runbook_url. The alerts
# look back a few minutes, so that one failed scrape neither ends nor delays them.
# The label namespace is the owner's, or "gpuwhy" where there is none: change that to yours.
groups:
  - name: gpuwhy-alerts
    interval: 1m
    rules:
      - record: gpu:gpuwhy_health_score:min
        expr: min by (cluster, instance, gpu) (max_over_time(gpuwhy_health_score{source=~"nvml|dcgm"}[2m]))

      # The faults that are worth a page now. An XID's finding holds for ten minutes from any XID, the
      # first included, and is critical only for those that need a reset or a technician. Other
      # faults must keep the health low for five minutes, and are named for the one that costs most.
      - record: gpu_fault:gpuwhy_fault:info
        expr: |
          group by (cluster, instance, gpu, fault) (label_join(
              last_over_time(gpuwhy_finding{source=~"nvml|dcgm", finding="xid", severity="critical"}[2m])
            or on (cluster, instance, gpu) (
              (
                topk by (cluster, instance, gpu) (1, last_over_time(gpuwhy_health_deduction{source=~"nvml|dcgm", finding!="xid"}[2m]))
                or on (cluster, instance, gpu) label_replace(gpu:gpuwhy_health_score:min, "finding", "low_health", "", "")
              )
              and on (cluster, instance, gpu) max_over_time(gpu:gpuwhy_health_score:min[5m]) < 50
              and on (cluster, instance, gpu) last_over_time(gpu:gpuwhy_health_score:min[2m] offset 5m) < 50
            ), "fault", "", "finding"))

      # A fault keeps its first name and owner until its GPU reads as sound, so that it pages once.
      # The value is when it was last seen: a GPU that is never heard of again is let go after a day.
      - record: gpu_fault:gpuwhy_open_fault:timestamp
        expr: |
          max by (cluster, instance, gpu, fault, k8s_namespace_name, workload, slurm_user) (
              time() * sgn(gpu_fault:gpuwhy_open_fault:timestamp)
              and on (cluster, instance, gpu) (gpu_fault:gpuwhy_fault:info or gpu:gpuwhy_health_score:min < 50)
            or on (cluster, instance, gpu)
              gpu_fault:gpuwhy_open_fault:timestamp > time() - 86400
              unless on (cluster, instance, gpu) gpu:gpuwhy_health_score:min
            or on (cluster, instance, gpu)
              time() * gpu_fault:gpuwhy_fault:info
              * on (cluster, instance, gpu) group_left (k8s_namespace_name, workload, slurm_user)
              topk by (cluster, instance, gpu) (1, gpu_workload:gpuwhy_gpu:info{workload!="none"})
            or on (cluster, instance, gpu)
              time() * label_replace(gpu_fault:gpuwhy_fault:info, "workload", "none", "", ""))

      - alert: GpuwhyXID
        expr: gpu_fault:gpuwhy_open_fault:timestamp{fault="xid"}
        labels: {severity: critical, namespace: '{{ or $labels.k8s_namespace_name "gpuwhy" }}'}
        annotations:
          summary: >-
            GPU {{ $labels.gpu }} of {{ $labels.instance }} (workload {{ $labels.workload }}) needs a reset or a repair after XID
            {{- range printf "max by (xid) (last_over_time(gpuwhy_xid_errors_total{source=~'nvml|dcgm', cluster=%q, instance=%q, gpu=%q}[2m]))" $labels.cluster $labels.instance $labels.gpu | query | sortByLabel "xid" }}
            {{ .Labels.xid }}{{ end }}
          description: >-
            Its faults now:
            {{- range printf "max by (finding) (last_over_time(gpuwhy_health_deduction{source=~'nvml|dcgm', cluster=%q, instance=%q, gpu=%q}[2m]))" $labels.cluster $labels.instance $labels.gpu | query | sortByLabel "finding" }}
            {{ .Labels.finding }}{{ else }} not reported{{ end }}
          runbook_url: docs/fleet.md#gpuwhyxid

      - alert: GpuwhyGPUUnhealthy
        expr: gpu_fault:gpuwhy_open_fault:timestamp{fault!="xid"}
        labels: {severity: critical, namespace: '{{ or $labels.k8s_namespace_name "gpuwhy" }}'}
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.instance }} (workload {{ $labels.workload }}) has the fault {{ $labels.fault }}
          description: >-
            Its faults now:
            {{- range printf "max by (finding) (last_over_time(gpuwhy_health_deduction{source=~'nvml|dcgm', cluster=%q, instance=%q, gpu=%q}[2m]))" $labels.cluster $labels.instance $labels.gpu | query | sortByLabel "finding" }}
            {{ .Labels.finding }}{{ else }} not reported{{ end }}
          runbook_url: docs/fleet.md#gpuwhygpuunhealthy

      # The verdict also holds for a GPU that waits for a slow rank, or for one that
      # evaluates. Memory in use, here or on another rank, shows that the job moves.
      # The offset asks for ten whole minutes: a new job's mean is of its start-up alone.
      # A job that hangs on a faulty GPU has had its page.
      - record: gpu:gpuwhy_hung:info
        expr: |
          gpu_workload:gpuwhy_gpu:info and gpu_workload:gpuwhy_gpu:info offset 10m
          and on (cluster, instance, hw_id, k8s_namespace_name, k8s_pod_name, slurm_job_id)
          avg_over_time(gpuwhy_bottleneck{source=~"nvml|dcgm", verdict="stalled"}[10m]) >= 0.75
          unless on (cluster, instance, hw_id) avg_over_time(gpuwhy_memory_activity_ratio{source=~"nvml|dcgm"}[10m]) > 0.05
          unless on (cluster, k8s_namespace_name, workload) gpu_reading:gpuwhy_rank:avg10m{reading="memory_busy"} > 0.05
          unless on (cluster, k8s_namespace_name, workload) (
            gpu_workload:gpuwhy_gpu:info{workload!="none"} and on (cluster, instance, gpu) gpu_fault:gpuwhy_open_fault:timestamp)

      # A workload on several nodes alerts once, with no instance.
      - alert: GpuwhyJobStalled
        expr: |
          (
            count by (cluster, k8s_namespace_name, workload, slurm_user) (gpu:gpuwhy_hung:info)
            and on (cluster, k8s_namespace_name, workload) count by (cluster, k8s_namespace_name, workload) (
              group by (cluster, instance, k8s_namespace_name, workload) (gpu_workload:gpuwhy_gpu:info{workload!="none"})) > 1
          )
          or on (cluster, k8s_namespace_name, workload)
          count by (cluster, instance, k8s_namespace_name, workload, slurm_user) (gpu:gpuwhy_hung:info)
        for: 10m
        labels: {severity: critical, namespace: '{{ or $labels.k8s_namespace_name "gpuwhy" }}'}
        annotations:
          summary: Workload {{ $labels.workload }} has GPUs{{ with $labels.instance }} on {{ . }}{{ end }} that read as busy and do no work
          description: >-
            {{ $job := printf "cluster=%q, k8s_namespace_name=%q, workload=%q" $labels.cluster $labels.k8s_namespace_name $labels.workload -}}
            {{ range printf "gpu_metric:gpuwhy_straggler:lag{%s}" $job | query | sortByLabel "gpu" | sortByLabel "instance" -}}
            They wait for GPU {{ .Labels.gpu }} of {{ .Labels.instance }}. {{ end -}}
            Those that spin:
            {{- range printf "topk(16, gpu:gpuwhy_hung:info{%s, instance=~%q})" $job (or $labels.instance ".*") | query | sortByLabel "gpu" | sortByLabel "instance" }}
            {{ .Labels.instance }}/{{ .Labels.gpu }}{{ end }}
          runbook_url: docs/fleet.md#gpuwhyjobstalled

      # A pause stays in the ten-minute means after its end, so this asks for a lag of 15 minutes.
      - alert: GpuwhyStraggler
        expr: |
          gpu_metric:gpuwhy_straggler:lag
          unless on (cluster, instance, gpu) gpu_fault:gpuwhy_open_fault:timestamp
          unless on (cluster, k8s_namespace_name, workload) gpu:gpuwhy_hung:info
        for: 25m
        labels: {severity: warning, namespace: '{{ or $labels.k8s_namespace_name "gpuwhy" }}'}
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.instance }} holds workload {{ $labels.workload }} back ({{ $labels.metric }})
          runbook_url: docs/fleet.md#gpuwhystraggler

      # A server at part load reads as starved too, and so does a rank that rests while it waits for a straggler.
      - alert: GpuwhyJobStarved
        expr: |
          avg by (cluster, instance, k8s_namespace_name, workload, slurm_user) (
            avg_over_time(gpuwhy_bottleneck{source=~"nvml|dcgm", verdict="data_starved"}[10m])
            * on (cluster, instance, hw_id, k8s_namespace_name, k8s_pod_name, slurm_job_id) group_left (workload) gpu_workload:gpuwhy_gpu:info
            unless on (k8s_namespace_name, k8s_pod_name, slurm_job_id) pod:gpuwhy_replica:info
            unless on (hw_id) last_over_time(gpuwhy_model_gpu[10m])
            unless on (cluster, instance, hw_id) gpu:gpuwhy_paced_rank:info
          ) >= 0.75
        for: 20m
        labels: {severity: warning, namespace: '{{ or $labels.k8s_namespace_name "gpuwhy" }}'}
        annotations:
          summary: The GPUs of workload {{ $labels.workload }} on {{ $labels.instance }} keep waiting for the host
          runbook_url: docs/fleet.md#gpuwhyjobstarved

      - alert: GpuwhyGPUHeldIdle
        expr: |
          gpu_workload:gpuwhy_gpu:info{workload!="none"}
          and on (cluster, instance, hw_id, k8s_namespace_name, k8s_pod_name, slurm_job_id)
          avg_over_time(gpuwhy_bottleneck{source=~"nvml|dcgm", verdict="idle"}[10m]) >= 0.9
          unless on (cluster, instance, gpu) gpu_fault:gpuwhy_open_fault:timestamp
        for: 3h
        labels: {severity: warning, namespace: '{{ or $labels.k8s_namespace_name "gpuwhy" }}'}
        annotations:
          summary: Workload {{ $labels.workload }} has held GPU {{ $labels.gpu }} of {{ $labels.instance }} idle for three hours
          runbook_url: docs/fleet.md#gpuwhygpuheldidle

      - alert: GpuwhyDriverDown
        expr: |
          max by (cluster, instance) (max_over_time(gpuwhy_source_up{source="nvml"}[2m])) == 0
          unless on (cluster, instance) gpu_fault:gpuwhy_open_fault:timestamp
        for: 20m
        labels: {severity: warning, namespace: gpuwhy}
        annotations:
          summary: The NVIDIA driver of {{ $labels.instance }} does not answer
          runbook_url: docs/fleet.md#gpuwhydriverdown

      # A node that pushes has no "up", so each is remembered for a day, or until Kubernetes drops it.
      - record: instance:gpuwhy_last_seen:timestamp
        expr: |
          time() * group by (cluster, instance) (
            last_over_time(gpuwhy_source_up{source=~"nvml|dcgm"}[2m]) or last_over_time(gpuwhy_source_released[2m]))
          or
          instance:gpuwhy_last_seen:timestamp > time() - 86400
          unless on (instance) label_join(
            group by (node) (last_over_time(kube_node_info[15m])) and on () last_over_time(kube_node_info[2m])
            unless on (node) last_over_time(kube_node_info[2m]), "instance", "", "node")

      - alert: GpuwhyNodeSilent
        expr: |
          instance:gpuwhy_last_seen:timestamp < time() - 1
          unless on (cluster, instance) gpu_fault:gpuwhy_open_fault:timestamp
        for: 15m
        labels: {severity: warning, namespace: gpuwhy}
        annotations:
          summary: Nothing has come from {{ $labels.instance }} since {{ $value | humanizeTimestamp }}
          runbook_url: docs/fleet.md#gpuwhynodesilent
