# Finds the GPU that a synchronous job waits for, across nodes and pods. The
# lags are those that a collector uses among the GPUs of its node (docs/findings.md).
groups:
  - name: gpuwhy-stragglers
    interval: 1m
    rules:
      # Replicas of a server do not wait for each other, and MIG instances have no clock of their own.
      - record: gpu_reading:gpuwhy_rank:avg10m
        expr: |
          avg by (cluster, instance, gpu, hw_id, hw_name, k8s_namespace_name, k8s_pod_name, slurm_job_id, reading) (
              label_replace(avg_over_time(hw_gpu_utilization_ratio{source=~"nvml|dcgm", hw_gpu_task="general"}[10m]), "reading", "busy", "", "")
            or label_replace(avg_over_time(gpuwhy_clock_frequency_hertz{source=~"nvml|dcgm", clock="sm"}[10m]), "reading", "clock", "", "")
            or label_replace(avg_over_time(gpuwhy_memory_activity_ratio{source=~"nvml|dcgm"}[10m]), "reading", "memory_busy", "", "")
            or label_replace(avg_over_time(gpuwhy_bottleneck{source=~"nvml|dcgm", verdict="stalled"}[10m]), "reading", "stalled", "", ""))
          * on (cluster, instance, hw_id, k8s_namespace_name, k8s_pod_name, slurm_job_id) group_left (workload)
          gpu_workload:gpuwhy_gpu:info{mig_instance="", workload!="none"}
          unless on (k8s_namespace_name, k8s_pod_name, slurm_job_id) (pod:gpuwhy_replica:info unless ignoring (workload) pod_workload:gpuwhy_owner:info)
          # A GPU that holds no more than a bare context is not a rank.
          unless on (cluster, instance, hw_id) max_over_time(hw_gpu_memory_usage_bytes{source=~"nvml|dcgm"}[2m]) <= 2^30

      # The upper quartile, not the median: on two nodes, one slow node is half of the job.
      - record: workload_reading:gpuwhy_rank:upper_quartile
        expr: quantile by (cluster, k8s_namespace_name, workload, hw_name, reading) (0.75, gpu_reading:gpuwhy_rank:avg10m)

      # Ranks in lockstep move as much memory in a second, however long each waits.
      # A GPU that gets less done than the others is one that they do not wait for.
      - record: gpu_reading:gpuwhy_rank_in_step:ratio
        expr: |
          gpu_reading:gpuwhy_rank:avg10m{reading=~"busy|clock"}
          / on (cluster, k8s_namespace_name, workload, hw_name, reading) group_left workload_reading:gpuwhy_rank:upper_quartile
          and ignoring (reading) (
            abs(gpu_reading:gpuwhy_rank:avg10m{reading="memory_busy"}
              - on (cluster, k8s_namespace_name, workload, hw_name, reading) group_left workload_reading:gpuwhy_rank:upper_quartile)
            <= on (cluster, k8s_namespace_name, workload, hw_name, reading) group_left
            clamp_min(0.15 * workload_reading:gpuwhy_rank:upper_quartile, 0.02))

      # Sound chips of one model differ by up to about 8% in clock under a power cap.
      - record: gpu_metric:gpuwhy_straggler:lag
        labels: {metric: gpu_clock}
        expr: |
          sum without (reading) (1 - gpu_reading:gpuwhy_rank_in_step:ratio{reading="clock"}) >= 0.11
          and ignoring (reading) gpu_reading:gpuwhy_rank:avg10m{reading="busy"} >= 0.5

      # GPUs that wait in a collective read as busy, so the straggler is the quiet one,
      # unless the job has a slow clock: then the quiet ones may be waiting for that.
      - record: gpu_metric:gpuwhy_straggler:lag
        labels: {metric: gpu_utilization}
        expr: |
          sum without (reading) (1 - gpu_reading:gpuwhy_rank_in_step:ratio{reading="busy"}) >= 0.14
          and on (cluster, k8s_namespace_name, workload, hw_name) workload_reading:gpuwhy_rank:upper_quartile{reading="busy"} >= 0.7
          unless on (cluster, k8s_namespace_name, workload) gpu_metric:gpuwhy_straggler:lag{metric="gpu_clock"}

      # A rank that works while half of the job or more only spins. The value is that share.
      - record: gpu_metric:gpuwhy_straggler:lag
        labels: {metric: others_stalled}
        expr: |
          group without (reading) (gpu_reading:gpuwhy_rank:avg10m{reading="stalled"} < 0.25)
          * on (cluster, k8s_namespace_name, workload) group_left ()
          (avg by (cluster, k8s_namespace_name, workload) (gpu_reading:gpuwhy_rank:avg10m{reading="stalled"} > bool 0.75) >= 0.5)
          unless ignoring (metric) gpu_metric:gpuwhy_straggler:lag{metric!="others_stalled"}

      # The ranks that go at a straggler's pace, itself included.
      - record: gpu:gpuwhy_paced_rank:info
        expr: |
          group without (reading) (gpu_reading:gpuwhy_rank_in_step:ratio)
          and on (cluster, k8s_namespace_name, workload, hw_name) gpu_metric:gpuwhy_straggler:lag{metric=~"gpu_clock|gpu_utilization"}
