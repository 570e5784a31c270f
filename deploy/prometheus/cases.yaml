# Synthetic cases for "promtool test rules". The Go tests beside this file generate those for hours and stragglers.
rule_files: [workloads.rules.yaml, hours.rules.yaml, stragglers.rules.yaml, alerts.rules.yaml]
group_eval_order: [gpuwhy-workloads, gpuwhy-minutes, gpuwhy-hours, gpuwhy-stragglers, gpuwhy-alerts]
tests:
  - name: only live GPUs count, and MIG instances in place of their parent
    interval: 1m
    input_series:
      - {series: 'gpuwhy_bottleneck{source="nvml", hw_id="parent", verdict="unknown"}', values: 1x5}
      - {series: 'gpuwhy_bottleneck{source="nvml", hw_id="a", verdict="unknown"}', values: 1x5}
      - {series: 'gpuwhy_bottleneck{source="nvml", hw_id="b", verdict="unknown"}', values: 1x5}
      - {series: 'gpuwhy_bottleneck{source="replay", hw_id="c", verdict="unknown"}', values: 1x5}
      - {series: 'gpuwhy_gpu_info{source="nvml", hw_id="a", hw_parent="parent", mig_instance="1/0"}', values: 1x5}
      - {series: 'gpuwhy_gpu_info{source="nvml", hw_id="b", hw_parent="parent", mig_instance="2/0"}', values: 1x5}
      - {series: 'gpuwhy_bottleneck_time_seconds_total{source="nvml", hw_id="a", verdict="unknown"}', values: 0+60x5}
      - {series: 'gpuwhy_bottleneck_time_seconds_total{source="nvml", hw_id="b", verdict="unknown"}', values: 0+60x5}
      - {series: 'gpuwhy_bottleneck_time_seconds_total{source="replay", hw_id="c", verdict="unknown"}', values: 0+60x5}
      - {series: 'gpuwhy_bottleneck_time_seconds_total{source="nsys", hw_id="a", verdict="unknown"}', values: 0+60x5}
    promql_expr_test:
      - {expr: 'sum(verdict:gpuwhy_bottleneck:sum)', eval_time: 5m, exp_samples: [{value: 2}]}
      - {expr: 'sum(instance_owner_verdict:gpuwhy_bottleneck_time_seconds:increase1m)', eval_time: 5m, exp_samples: [{value: 120}]}

  - name: a pod's time goes to its workload after the pod is gone, and a name used again breaks nothing
    interval: 1m
    input_series:
      - {series: 'gpuwhy_bottleneck_time_seconds_total{source="nvml", verdict="idle", k8s_namespace_name="ml", k8s_pod_name="web-1-x"}', values: 0 60 60 60 stale}
      - {series: 'kube_pod_owner{namespace="ml", pod="web-1-x", owner_is_controller="true", owner_kind="ReplicaSet", owner_name="web-1"}', values: _ 1 stale}
      - {series: 'kube_replicaset_owner{namespace="ml", replicaset="web-1", owner_is_controller="true", owner_kind="Deployment", owner_name="web"}', values: 1x10}
      - {series: 'gpuwhy_bottleneck_time_seconds_total{source="nvml", verdict="idle", k8s_namespace_name="ml", k8s_pod_name="again"}', values: 0 30 30 30 stale}
      - {series: 'kube_pod_owner{namespace="ml", pod="again", owner_is_controller="true", owner_kind="Job", owner_name="a"}', values: 1 stale}
      - {series: 'kube_pod_owner{namespace="ml", pod="again", owner_is_controller="true", owner_kind="Job", owner_name="b"}', values: _ 1 stale}
      - {series: 'gpuwhy_bottleneck_time_seconds_total{source="nvml", verdict="idle"}', values: 0 10 10 10 stale}
    promql_expr_test:
      - expr: sum by (workload) (workload_verdict:gpuwhy_bottleneck_time_seconds:increase10m{workload!~"Job/.*"})
        eval_time: 10m
        exp_samples: [{labels: '{workload="Deployment/web"}', value: 60}, {labels: '{workload="none"}', value: 10}]
      - {expr: 'sum(workload_verdict:gpuwhy_bottleneck_time_seconds:increase10m)', eval_time: 10m, exp_samples: [{value: 100}]}

  - name: the first XID alerts at once and alone; a job's own bug, an old XID and a replayed one do not
    interval: 1m
    input_series:
      - {series: 'gpuwhy_xid_errors_total{source="nvml", instance="a", gpu="0", xid="79"}', values: _x5 1x30}
      - {series: 'gpuwhy_xid_errors_total{source="nvml", instance="a", gpu="0", xid="45"}', values: _x5 1x30}
      - {series: 'gpuwhy_finding{source="nvml", instance="a", gpu="0", finding="xid", severity="critical"}', values: _x5 1 1 stale 1x6 stale}
      - {series: 'gpuwhy_health_score{source="nvml", instance="a", gpu="0"}', values: 100x4 0x30}
      - {series: 'gpuwhy_xid_errors_total{source="nvml", instance="a", gpu="1", xid="13"}', values: _x5 1+1x30}
      - {series: 'gpuwhy_finding{source="nvml", instance="a", gpu="1", finding="xid", severity="info"}', values: _x5 1x30}
      - {series: 'gpuwhy_xid_errors_total{source="nvml", instance="b", gpu="0", xid="48"}', values: _x5 1x30}
      - {series: 'gpuwhy_finding{source="replay", instance="b", gpu="0", finding="xid", severity="critical"}', values: 1x30}
      - {series: 'gpuwhy_health_score{source="nvml", instance="b", gpu="0"}', values: 75x30}
      - {series: 'gpuwhy_health_deduction{source="nvml", instance="a", gpu="0", finding="unreadable"}', values: _x5 100x30}
    alert_rule_test:
      - {alertname: GpuwhyXID, eval_time: 4m}
      - &xid
        alertname: GpuwhyXID
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", fault: xid, workload: none, namespace: gpuwhy, severity: critical}
            exp_annotations:
              summary: GPU 0 of a (workload none) needs a reset or a repair after XID 45 79
              description: "Its faults now: unreadable"
              runbook_url: docs/fleet.md#gpuwhyxid
      - {<<: *xid, eval_time: 7m}
      - {<<: *xid, eval_time: 25m}
      - {alertname: GpuwhyGPUUnhealthy, eval_time: 25m}

  - name: a job that hangs on two nodes pages once, and names the rank that has stopped
    interval: 1m
    input_series:
      - {series: 'gpuwhy_bottleneck_time_seconds_total{source="nvml", verdict="idle", slurm_job_id="7"}', values: 0x40}
      - {series: 'gpuwhy_gpu_info{source="nvml", instance="a", gpu="3", hw_id="a", slurm_job_id="7", slurm_user="ann"}', values: 1x40}
      - {series: 'gpuwhy_bottleneck{verdict="stalled", source="nvml", instance="a", gpu="3", hw_id="a", slurm_job_id="7", slurm_user="ann"}', values: 1x40}
      - {series: 'hw_gpu_utilization_ratio{hw_gpu_task="general", source="nvml", instance="a", gpu="3", hw_id="a", slurm_job_id="7", slurm_user="ann"}', values: 1x40}
      - {series: 'gpuwhy_memory_activity_ratio{source="nvml", instance="a", gpu="3", hw_id="a", slurm_job_id="7", slurm_user="ann"}', values: 0x40}
      - {series: 'gpuwhy_gpu_info{source="nvml", instance="b", gpu="3", hw_id="b", slurm_job_id="7", slurm_user="ann"}', values: 1x40}
      - {series: 'gpuwhy_bottleneck{verdict="stalled", source="nvml", instance="b", gpu="3", hw_id="b", slurm_job_id="7", slurm_user="ann"}', values: 0x40}
      - {series: 'hw_gpu_utilization_ratio{hw_gpu_task="general", source="nvml", instance="b", gpu="3", hw_id="b", slurm_job_id="7", slurm_user="ann"}', values: 0x40}
      - {series: 'gpuwhy_memory_activity_ratio{source="nvml", instance="b", gpu="3", hw_id="b", slurm_job_id="7", slurm_user="ann"}', values: 0x40}
    alert_rule_test:
      - alertname: GpuwhyJobStalled
        eval_time: 30m
        exp_alerts:
          - exp_labels: {workload: slurm/7, slurm_user: ann, namespace: gpuwhy, severity: critical}
            exp_annotations:
              summary: Workload slurm/7 has GPUs that read as busy and do no work
              description: "They wait for GPU 3 of b. Those that spin: a/3"
              runbook_url: docs/fleet.md#gpuwhyjobstalled

  - name: lasting waits alert through a failed scrape; a short one, a server and a driver's upgrade do not
    interval: 1m
    input_series:
      - {series: 'gpuwhy_bottleneck_time_seconds_total{source="nvml", verdict="idle", slurm_job_id="7"}', values: 0x40}
      - {series: 'gpuwhy_gpu_info{source="nvml", instance="a", hw_id="a", slurm_job_id="7"}', values: 1x9 stale 1x30}
      - {series: 'gpuwhy_bottleneck{source="nvml", instance="a", hw_id="a", slurm_job_id="7", verdict="data_starved"}', values: 1x9 stale 1x30}
      - {series: 'gpuwhy_gpu_info{source="nvml", instance="b", hw_id="b"}', values: 1x40}
      - {series: 'gpuwhy_bottleneck{source="nvml", instance="b", hw_id="b", verdict="stalled"}', values: 1x40}
      - {series: 'gpuwhy_gpu_info{source="nvml", instance="c", hw_id="c"}', values: 1x40}
      - {series: 'gpuwhy_bottleneck{source="nvml", instance="c", hw_id="c", verdict="stalled"}', values: 0x10 1x8 0x20}
      - {series: 'gpuwhy_bottleneck_time_seconds_total{source="nvml", verdict="idle", k8s_namespace_name="ml", k8s_pod_name="web"}', values: 0x40}
      - {series: 'kube_pod_owner{namespace="ml", pod="web", owner_is_controller="true", owner_kind="ReplicaSet", owner_name="web"}', values: 1x40}
      - {series: 'gpuwhy_gpu_info{source="nvml", instance="d", hw_id="d", k8s_namespace_name="ml", k8s_pod_name="web"}', values: 1x40}
      - {series: 'gpuwhy_bottleneck{source="nvml", instance="d", hw_id="d", k8s_namespace_name="ml", k8s_pod_name="web", verdict="data_starved"}', values: 1x40}
      - {series: 'gpuwhy_source_up{source="nvml", instance="e"}', values: 0x9 stale 0x30}
      - {series: 'gpuwhy_source_up{source="nvml", instance="f"}', values: 1 0x15 1x30}
      - {series: 'gpuwhy_source_up{source="triton", instance="f"}', values: 0x40}
    promql_expr_test:
      - expr: group by (alertname, instance, workload) (count_over_time(ALERTS{alertstate="firing"}[1h]))
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="GpuwhyJobStarved", instance="a", workload="slurm/7"}', value: 1}
          - {labels: '{alertname="GpuwhyJobStalled", instance="b", workload="none"}', value: 1}
          - {labels: '{alertname="GpuwhyDriverDown", instance="e"}', value: 1}
