# Names the workload of each pod or Slurm job. The other rules need this file.
# docs/fleet.md explains them all.
groups:
  - name: gpuwhy-workloads
    interval: 1m
    rules:
      # The time counters outlive their owner, so the shortest pod is seen.
      - record: owner:gpuwhy_owner:info
        expr: |
          group by (cluster, k8s_namespace_name, k8s_pod_name, slurm_job_id) (
            last_over_time(gpuwhy_bottleneck_time_seconds_total{source=~"nvml|dcgm", verdict="idle"}[5m]))

      # topk keeps one answer where a name was used again: two would fail a join.
      - record: pod_controller:gpuwhy_owner:info
        expr: |
          topk by (cluster, k8s_namespace_name, k8s_pod_name) (1,
            group by (cluster, k8s_namespace_name, k8s_pod_name, controller) (
              label_join(label_join(label_join(
                last_over_time(kube_pod_owner{owner_is_controller="true"}[10m]),
                "controller", "/", "owner_kind", "owner_name"),
                "k8s_namespace_name", "", "namespace"),
                "k8s_pod_name", "", "pod"))
            and on (k8s_namespace_name, k8s_pod_name) owner:gpuwhy_owner:info)

      # The replicas of a server, whatever rolls them out.
      - record: pod:gpuwhy_replica:info
        expr: group by (cluster, k8s_namespace_name, k8s_pod_name) (pod_controller:gpuwhy_owner:info{controller=~"(ReplicaSet|DaemonSet)/.*"})

      # One level up: a ReplicaSet's Deployment, a Job's JobSet or CronJob.
      - record: controller_workload:gpuwhy_owner:info
        expr: |
          topk by (cluster, k8s_namespace_name, controller) (1,
            group by (cluster, k8s_namespace_name, controller, workload) (
              label_join(label_join(
                label_replace(last_over_time(kube_replicaset_owner{owner_is_controller="true"}[10m]),
                  "controller", "ReplicaSet/$1", "replicaset", "(.+)")
                or
                label_replace(last_over_time(kube_job_owner{owner_is_controller="true"}[10m]),
                  "controller", "Job/$1", "job_name", "(.+)"),
                "workload", "/", "owner_kind", "owner_name"),
                "k8s_namespace_name", "", "namespace"))
            and on (k8s_namespace_name, controller) pod_controller:gpuwhy_owner:info)

      # To group pods by a label of your own, replace label_gpuwhy_workload, twice.
      - record: pod_workload:gpuwhy_owner:info
        expr: |
          topk by (cluster, k8s_namespace_name, k8s_pod_name) (1,
            group by (cluster, k8s_namespace_name, k8s_pod_name, workload) (
              label_join(label_join(label_replace(
                last_over_time(kube_pod_labels{label_gpuwhy_workload!=""}[10m]),
                "workload", "label/$1", "label_gpuwhy_workload", "(.+)"),
                "k8s_namespace_name", "", "namespace"),
                "k8s_pod_name", "", "pod"))
            and on (k8s_namespace_name, k8s_pod_name) owner:gpuwhy_owner:info)

      # The first branch that knows a pod names it.
      - record: pod_name:gpuwhy_owner:info
        expr: |
          group by (cluster, k8s_namespace_name, k8s_pod_name, workload) (
              pod_workload:gpuwhy_owner:info
            or on (cluster, k8s_namespace_name, k8s_pod_name)
              pod_controller:gpuwhy_owner:info
              * on (cluster, k8s_namespace_name, controller) group_left (workload) controller_workload:gpuwhy_owner:info
            or on (cluster, k8s_namespace_name, k8s_pod_name)
              label_join(pod_controller:gpuwhy_owner:info, "workload", "", "controller"))

      # A kube-state-metrics with no cluster label is taken to be that of the GPUs' cluster.
      # The value is the time, so that a rule that looks back can take the latest name.
      - record: owner_workload:gpuwhy_owner:timestamp
        expr: |
          time() * group by (cluster, k8s_namespace_name, k8s_pod_name, slurm_job_id, workload) (
              label_replace(owner:gpuwhy_owner:info{slurm_job_id!=""}, "workload", "slurm/$1", "slurm_job_id", "(.+)")
            or on (cluster, k8s_namespace_name, k8s_pod_name, slurm_job_id)
              pod_name:gpuwhy_owner:info
            or on (cluster, k8s_namespace_name, k8s_pod_name, slurm_job_id)
              owner:gpuwhy_owner:info
              * on (k8s_namespace_name, k8s_pod_name) group_left (workload) pod_name:gpuwhy_owner:info{cluster=""}
            or on (cluster, k8s_namespace_name, k8s_pod_name, slurm_job_id)
              label_replace(owner:gpuwhy_owner:info{k8s_pod_name!=""}, "workload", "Pod/$1", "k8s_pod_name", "(.+)")
            or on (cluster, k8s_namespace_name, k8s_pod_name, slurm_job_id)
              label_replace(group by (cluster) (owner:gpuwhy_owner:info) or vector(1), "workload", "none", "", ""))

      # Looking back keeps a failed scrape from starting an alert's wait again.
      - record: gpu_workload:gpuwhy_gpu:info
        expr: |
          topk by (cluster, instance, hw_id, k8s_namespace_name, k8s_pod_name, slurm_job_id) (1,
            group by (cluster, instance, gpu, hw_id, hw_name, mig_instance, k8s_namespace_name, k8s_pod_name, slurm_job_id, slurm_user, workload) (
              last_over_time(gpuwhy_gpu_info{source=~"nvml|dcgm"}[2m])
              * on (cluster, k8s_namespace_name, k8s_pod_name, slurm_job_id) group_left (workload) owner_workload:gpuwhy_owner:timestamp))
