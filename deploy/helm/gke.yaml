# For GKE's Standard clusters with Google's own driver. Give it last, in place of
# owners-and-host.yaml: it holds the volumes of every overlay.
runtimeClassName: "" # GKE has no NVIDIA runtime

affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions: [{key: cloud.google.com/gke-accelerator, operator: Exists}]

# Without that runtime, only a privileged pod can open GPUs that it did not request.
securityContext:
  runAsNonRoot: false
  runAsUser: 0
  privileged: true
  allowPrivilegeEscalation: true

extraEnvs:
  - {name: LD_LIBRARY_PATH, value: /usr/local/nvidia/lib64}

extraVolumes:
  - {name: tmp, emptyDir: {sizeLimit: 2Gi}}
  - {name: pod-resources, hostPath: {path: /var/lib/kubelet/pod-resources, type: Directory}}
  - {name: sys, hostPath: {path: /sys, type: Directory}}
  - {name: driver, hostPath: {path: /home/kubernetes/bin/nvidia, type: Directory}}
  # Holds the pod back on a new node until the driver is loaded: a container gets its devices only at its start.
  - {name: nvidiactl, hostPath: {path: /dev/nvidiactl, type: CharDevice}}
extraVolumeMounts:
  - {name: tmp, mountPath: /tmp}
  - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
  - {name: sys, mountPath: /host/sys, readOnly: true}
  - {name: driver, mountPath: /usr/local/nvidia, readOnly: true}
  - {name: nvidiactl, mountPath: /dev/nvidiactl}
