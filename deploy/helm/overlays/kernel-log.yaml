# Reads the XIDs that NVML does not deliver (79, 119, 120) from the kernel log.
alternateConfig:
  receivers:
    nvidia_gpu:
      nvml:
        kernel_log: /dev/kmsg

# A pod's spec has no narrower way to allow a device.
securityContext:
  runAsNonRoot: false
  runAsUser: 0
  privileged: true
  allowPrivilegeEscalation: true
