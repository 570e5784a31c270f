# The ledger: the seconds of whole cards, by what they went to and whose they were. Each sample
# holds the seconds of one interval, so sum_over_time gives a total. Do not change the intervals.
groups:
  - name: gpuwhy-ledger-minutes
    interval: 1m
    rules:
      # hours.rules.yaml explains the baselines. A MIG instance goes under its card's model.
      - record: gpu_use:gpuwhy_gpu_time_seconds:increase1m
        expr: |
          sum by (cluster, instance, gpu, hw_id, hw_name, k8s_namespace_name, k8s_pod_name, slurm_job_id, slurm_user, slurm_account, use) (label_replace(
            last_over_time(gpuwhy_gpu_time_seconds_total{source=~"nvml|dcgm"}[1m] offset 30s)
            - (
                last_over_time(gpuwhy_gpu_time_seconds_total{source=~"nvml|dcgm"}[5m] offset 90s)
                <= min_over_time(gpuwhy_gpu_time_seconds_total{source=~"nvml|dcgm"}[1m] offset 30s)
              or
                0 * (min_over_time(gpuwhy_gpu_time_seconds_total{source=~"nvml|dcgm"}[1m] offset 30s) <= 360)
                and ignoring (use, k8s_namespace_name, k8s_pod_name, k8s_container_name, slurm_job_id, slurm_user, slurm_account)
                last_over_time(gpuwhy_gpu_time_seconds_total{source=~"nvml|dcgm", use="free"}[5m] offset 90s)
              or
                min_over_time(gpuwhy_gpu_time_seconds_total{source=~"nvml|dcgm"}[1m] offset 30s)
            ), "hw_name", "$1", "hw_name", "(.+) MIG .*")
          ) > 0

  # What the dashboards read: a week is 1,008 samples of each series.
  - name: gpuwhy-ledger
    interval: 10m
    rules:
      # As each collector booked it.
      - record: gpu_use:gpuwhy_gpu_time_seconds:increase10m
        expr: |
          sum_over_time(gpu_use:gpuwhy_gpu_time_seconds:increase1m[10m] offset 30s)
          * on (cluster, k8s_namespace_name, k8s_pod_name, slurm_job_id) group_left (workload)
          sgn(topk by (cluster, k8s_namespace_name, k8s_pod_name, slurm_job_id) (1,
            last_over_time(owner_workload:gpuwhy_owner:timestamp[15m])))

      # The share of its time in which each straggler worked. Looking back keeps a job that has just ended.
      - record: straggler:gpuwhy_working:ratio10m
        expr: |
          (
            sum without (use) (gpu_use:gpuwhy_gpu_time_seconds:increase10m{use="working"})
            or 0 * sum without (use) (gpu_use:gpuwhy_gpu_time_seconds:increase10m)
          ) / sum without (use) (gpu_use:gpuwhy_gpu_time_seconds:increase10m)
          and on (cluster, instance, hw_id, k8s_namespace_name, k8s_pod_name, slurm_job_id)
          last_over_time(gpu_metric:gpuwhy_straggler:lag{metric=~"gpu_clock|gpu_utilization"}[10m])

      # A job does no more work than its slowest rank, so what another books as work beyond that
      # is a spin. Time that a collector has booked as peers is not work, and so is not moved again.
      - record: gpu:gpuwhy_paced_seconds:increase10m
        expr: |
          sum without (use) (gpu_use:gpuwhy_gpu_time_seconds:increase10m{use="working"})
          - sum without (use) (gpu_use:gpuwhy_gpu_time_seconds:increase10m)
            * on (cluster, k8s_namespace_name, workload, hw_name) group_left ()
            min by (cluster, k8s_namespace_name, workload, hw_name) (straggler:gpuwhy_working:ratio10m)
          > 0.001
          and on (cluster, instance, hw_id, k8s_namespace_name, k8s_pod_name, slurm_job_id) last_over_time(gpu:gpuwhy_paced_rank:info[10m])

      # "part" keeps the terms apart until they are added.
      - record: instance_workload_use:gpuwhy_gpu_time_seconds:increase10m
        expr: |
          sum by (cluster, instance, hw_name, k8s_namespace_name, workload, slurm_user, slurm_account, use) (
              gpu_use:gpuwhy_gpu_time_seconds:increase10m
            or label_replace(label_replace(-gpu:gpuwhy_paced_seconds:increase10m, "use", "working", "", ""), "part", "paced", "", "")
            or label_replace(label_replace(gpu:gpuwhy_paced_seconds:increase10m, "use", "peers", "", ""), "part", "paced", "", "")
          ) > 0

      - record: workload_use:gpuwhy_gpu_time_seconds:increase10m
        expr: sum without (instance) (instance_workload_use:gpuwhy_gpu_time_seconds:increase10m)

      # The same seconds again, under the GPU that caused them: a straggler's own loss,
      # and its job's peers time, in equal parts where the job has several stragglers.
      - record: straggler_use:gpuwhy_blamed_seconds:increase10m
        expr: |
          sum without (k8s_pod_name, slurm_job_id) (
              gpu_use:gpuwhy_gpu_time_seconds:increase10m{use=~"waiting|copying|throttled"}
              and ignoring (use) straggler:gpuwhy_working:ratio10m
            or
              group without () (straggler:gpuwhy_working:ratio10m)
              * on (cluster, k8s_namespace_name, workload) group_left (use) (
                sum by (cluster, k8s_namespace_name, workload, use) (workload_use:gpuwhy_gpu_time_seconds:increase10m{use="peers"})
                / ignoring (use) group_left () count by (cluster, k8s_namespace_name, workload) (straggler:gpuwhy_working:ratio10m)))

      # An estimate, and a part of the working time: that of kernels too small for the chip.
      - record: instance_workload:gpuwhy_underused_seconds:increase10m
        expr: |
          sum by (cluster, instance, hw_name, k8s_namespace_name, workload, slurm_user, slurm_account) (
            (
              sum without (use) (gpu_use:gpuwhy_gpu_time_seconds:increase10m{use="working"}) - gpu:gpuwhy_paced_seconds:increase10m
              or sum without (use) (gpu_use:gpuwhy_gpu_time_seconds:increase10m{use="working"})
            ) * on (cluster, instance, hw_id, k8s_namespace_name, k8s_pod_name, slurm_job_id) group_left () (
              sum by (cluster, instance, hw_id, k8s_namespace_name, k8s_pod_name, slurm_job_id) (
                increase(gpuwhy_bottleneck_time_seconds_total{source=~"nvml|dcgm", verdict="underutilized"}[10m] offset 30s) > 0)
              / sum by (cluster, instance, hw_id, k8s_namespace_name, k8s_pod_name, slurm_job_id) (
                increase(gpuwhy_bottleneck_time_seconds_total{source=~"nvml|dcgm"}[10m] offset 30s)))
          ) > 0
