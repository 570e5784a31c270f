# Whole seconds under each verdict, by node and workload. Each sample holds the seconds of one
# interval, so sum_over_time gives a total. Do not change the intervals.
groups:
  - name: gpuwhy-minutes
    interval: 1m
    rules:
      # increase() extrapolates, which is wrong for series that live for minutes.
      # This subtracts from each counter the first baseline that there is:
      #   1. its value a minute before, found across failed scrapes, unless it fell since;
      #   2. zero, if it is young and its GPU was scraped before: it is new or was reset;
      #   3. its lowest value of this minute, so that no lifetime total is ever counted.
      # The offset leaves time for a scrape that has begun to be stored.
      - record: instance_owner_verdict:gpuwhy_bottleneck_time_seconds:increase1m
        expr: |
          sum by (cluster, instance, k8s_namespace_name, k8s_pod_name, slurm_job_id, verdict) (
            last_over_time(gpuwhy_bottleneck_time_seconds_total{source=~"nvml|dcgm"}[1m] offset 30s)
            - (
                last_over_time(gpuwhy_bottleneck_time_seconds_total{source=~"nvml|dcgm"}[5m] offset 90s)
                <= min_over_time(gpuwhy_bottleneck_time_seconds_total{source=~"nvml|dcgm"}[1m] offset 30s)
              or
                0 * (min_over_time(gpuwhy_bottleneck_time_seconds_total{source=~"nvml|dcgm"}[1m] offset 30s) <= 360)
                and ignoring (verdict, k8s_namespace_name, k8s_pod_name, k8s_container_name, slurm_job_id, slurm_user, slurm_account)
                last_over_time(gpuwhy_bottleneck_time_seconds_total{source=~"nvml|dcgm", verdict="idle"}[5m] offset 90s)
              or
                min_over_time(gpuwhy_bottleneck_time_seconds_total{source=~"nvml|dcgm"}[1m] offset 30s)
            )
          ) > 0

      # A GPU that is cut into MIG instances counts as those, as its time does.
      - record: verdict:gpuwhy_bottleneck:sum
        expr: |
          sum by (cluster, verdict) (
            gpuwhy_bottleneck{source=~"nvml|dcgm"}
            unless on (cluster, instance, hw_id)
            label_join(gpuwhy_gpu_info{source=~"nvml|dcgm", hw_parent!=""}, "hw_id", "", "hw_parent"))

  # A week is 1,008 samples of each series.
  - name: gpuwhy-hours
    interval: 10m
    rules:
      - record: instance_verdict:gpuwhy_bottleneck_time_seconds:increase10m
        expr: |
          sum by (cluster, instance, verdict) (
            sum_over_time(instance_owner_verdict:gpuwhy_bottleneck_time_seconds:increase1m[10m] offset 30s))

      - record: verdict:gpuwhy_bottleneck_time_seconds:increase10m
        expr: |
          sum by (cluster, verdict) (
            sum_over_time(instance_owner_verdict:gpuwhy_bottleneck_time_seconds:increase1m[10m] offset 30s))

      - record: workload_verdict:gpuwhy_bottleneck_time_seconds:increase10m
        expr: |
          sum by (cluster, k8s_namespace_name, workload, verdict) (
            sum_over_time(instance_owner_verdict:gpuwhy_bottleneck_time_seconds:increase1m[10m] offset 30s)
            * on (cluster, k8s_namespace_name, k8s_pod_name, slurm_job_id) group_left (workload)
            sgn(topk by (cluster, k8s_namespace_name, k8s_pod_name, slurm_job_id) (1,
              last_over_time(owner_workload:gpuwhy_owner:timestamp[15m]))))
