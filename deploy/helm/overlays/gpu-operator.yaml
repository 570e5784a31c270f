# For NVIDIA's GPU Operator from 26.7. values.yaml has the pod leave for a driver upgrade or
# a MIG change. With this label in its nodeSelector, the operator also waits until it is gone.
nodeSelector:
  nvidia.com/gpu.deploy.client: "true"
