# Samples the hardware counters with nsys when the driver's readings leave a
# busy GPU's verdict unsure. It is for cards before Hopper.
image:
  tag: 0.1.0

alternateConfig:
  receivers:
    nvidia_gpu:
      nsys:
        trigger: {enabled: true}
        max_disk_mib: 1024 # under the size of /tmp, past which the pod is evicted

extraEnvs:
  - {name: NVIDIA_VISIBLE_DEVICES, value: all}
  - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"} # compute adds libcuda

# The driver keeps the counters for CAP_SYS_ADMIN, and Kubernetes gives an added
# capability to root alone.
securityContext:
  runAsNonRoot: false
  runAsUser: 0
  capabilities: {add: [SYS_ADMIN]}

resources:
  limits: {cpu: "2", memory: 2Gi}
