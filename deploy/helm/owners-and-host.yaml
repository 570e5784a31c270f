# Give this after overlays/owners.yaml and overlays/host.yaml. Each has a volume,
# and Helm would keep only the list of the later one.
extraVolumes:
  - {name: tmp, emptyDir: {sizeLimit: 2Gi}}
  - {name: pod-resources, hostPath: {path: /var/lib/kubelet/pod-resources, type: Directory}}
  - {name: sys, hostPath: {path: /sys, type: Directory}}
extraVolumeMounts:
  - {name: tmp, mountPath: /tmp}
  - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
  - {name: sys, mountPath: /host/sys, readOnly: true}
