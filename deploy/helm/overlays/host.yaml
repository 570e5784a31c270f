# Says why a GPU waits, from what its job's processes do on the node.
# With owners.yaml, give ../owners-and-host.yaml after both.
alternateConfig:
  receivers:
    nvidia_gpu:
      host:
        sys_root: /host/sys

# Any user may read the files that this needs: neither root nor a capability is added.
hostPID: true

# A container's own /sys shows no other container's CPU quota.
extraVolumes:
  - {name: tmp, emptyDir: {sizeLimit: 2Gi}}
  - {name: sys, hostPath: {path: /sys, type: Directory}}
extraVolumeMounts:
  - {name: tmp, mountPath: /tmp}
  - {name: sys, mountPath: /host/sys, readOnly: true}
