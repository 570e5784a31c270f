# Names the pod that holds each GPU, from the kubelet's pod-resources API.
alternateConfig:
  receivers:
    nvidia_gpu:
      owners:
        kubelet_socket: /var/lib/kubelet/pod-resources/kubelet.sock

# The socket is root's. Being its owner is enough: no capability is added.
securityContext:
  runAsNonRoot: false
  runAsUser: 0

# The folder and not the socket, which the kubelet makes anew when it restarts.
extraVolumes:
  - {name: tmp, emptyDir: {sizeLimit: 2Gi}}
  - {name: pod-resources, hostPath: {path: /var/lib/kubelet/pod-resources, type: Directory}}
extraVolumeMounts:
  - {name: tmp, mountPath: /tmp}
  - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
