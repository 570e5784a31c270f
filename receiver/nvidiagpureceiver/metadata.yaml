type: nvidia_gpu
display_name: NVIDIA GPU Receiver
description: Reports NVIDIA GPUs' readings and health, and says what limits each GPU.

status:
  class: receiver
  disable_codecov_badge: true
  stability:
    alpha: [metrics, logs]
  unsupported_platforms: [darwin, windows]

tests:
  config:
    control_dir: "off"
    nvml:
      library_path: ./no-driver-in-tests
      kernel_log: ""

resource_attributes:
  host.name:
    description: The node.
    type: string
    enabled: true
  service.instance.id:
    description: The node again. Behind a gateway, Prometheus gets it as `instance`.
    type: string
    enabled: true
  service.name:
    description: "`gpuwhy`. Behind a gateway, Prometheus gets it as `job`."
    type: string
    enabled: true

attributes:
  bottleneck.cause:
    name_override: cause
    description: Why the GPU waits, such as `workers_cpu`, `cpu_quota`, `offload` or `slow_peer`.
    type: string
  bus:
    description: The kind of link.
    type: string
    enum: [pcie, nvlink]
  cause:
    description: What takes time (`waiting`) or SM clock (the others) away.
    type: string
    enum: [waiting, power, heat, other]
  clock:
    description: The clock domain.
    type: string
    enum: [sm, graphics, memory]
  counter:
    description: nsys's name for a hardware counter, as its current versions spell it.
    type: string
  direction:
    description: "`host_to_device`, `device_to_host`, `peer_to_peer` or `within_device`."
    type: string
  error.type:
    description: Whether ECC corrected the error.
    type: string
    enum: [corrected, uncorrected]
  finding:
    description: The name of a pattern or a fault.
    type: string
  gpu:
    description: The GPU's index. A MIG instance has its parent's.
    type: string
  hw.driver_version:
    description: The driver's version.
    type: string
  hw.gpu.task:
    description: The engine.
    type: string
    enum: [general, encoder, decoder]
  hw.id:
    description: The GPU's UUID, or `gpu-` and its index where a recording has none, after `HOST/` in a log of several hosts. A PyTorch trace's rank is `[HOST/]rank-N/gpu-I`.
    type: string
  hw.limit_type:
    description: "`max` is where the driver starts to lower the clocks, `high.degraded` where the hardware halves them, `high.critical` where it shuts down."
    type: string
    enum: [max, high.degraded, high.critical]
  hw.name:
    description: The GPU's model, where the source knows it.
    type: string
  hw.parent:
    description: The UUID of the GPU that a MIG instance is part of.
    type: string
  hw.sensor_location:
    description: The sensor.
    type: string
    enum: [core, memory]
  hw.state:
    description: The state of the hardware.
    type: string
    enum: [ok, degraded, failed]
  hw.type:
    description: Always `gpu`.
    type: string
  k8s.container.name:
    description: The container that holds the GPU.
    type: string
    requirement_level: conditionally_required
  k8s.namespace.name:
    description: The namespace of the pod that holds the GPU.
    type: string
    requirement_level: conditionally_required
  k8s.pod.name:
    description: The pod that holds the GPU.
    type: string
    requirement_level: conditionally_required
  kernel:
    description: The kernel's name, cut at 256 bytes.
    type: string
  limit:
    description: Which limit.
    type: string
    enum: [enforced, default]
  link:
    description: The link as it runs now, or the most that card and slot allow.
    type: string
    enum: [current, max]
  metric:
    description: The reading in which the GPU differs from the others of its job.
    type: string
  mig.instance:
    description: A MIG instance's GPU instance id and compute instance id, with a slash between.
    type: string
  model:
    description: The model's name.
    type: string
  model.cause:
    name_override: cause
    description: Why the model is slow, where its server shows more than the verdict says.
    type: string
  model.statistic:
    name_override: statistic
    description: The mean, or a percentile where the engine's buckets can place it.
    type: string
    enum: [mean, p50, p90, p99]
  model_namespace:
    description: The model's namespace in Triton, which is not a Kubernetes one.
    type: string
  network.io.direction:
    description: The direction, seen from the GPU.
    type: string
    enum: [receive, transmit]
  part:
    description: "`kernels`, `collectives`, `gaps`, or a direction of copies."
    type: string
  pci.bus_id:
    description: The PCI address.
    type: string
  phase:
    description: The part of a request's time. They add up to the whole. An LLM has `queue` and `prefill`, or `before_first_token` for both, then `decode` and `rest`.
    type: string
    enum: [queue, input, infer, output, overhead, prefill, before_first_token, decode, rest]
  process.executable.name:
    description: The process's name, never its command line.
    type: string
  process.pid:
    description: The process's id.
    type: int
  range:
    description: The NVTX range's name, cut at 256 bytes.
    type: string
  reading:
    description: The reading, by its column in a recording, such as `busy_pct`.
    type: string
  reason:
    description: The driver's reason for lowering the clocks, as nvidia-smi spells it.
    type: string
  replica:
    description: Which engine, where several serve the model in one server.
    type: string
    requirement_level: conditionally_required
  request.state:
    name_override: state
    description: Whether the engine runs the request, or has it waiting.
    type: string
    enum: [running, waiting]
  server:
    description: The inference server's host and port, and its path unless that is /metrics.
    type: string
  severity:
    description: "`info`, `warning` or `critical`."
    type: string
  slurm.account:
    description: The account of the Slurm job, where a prolog wrote it down.
    type: string
    requirement_level: conditionally_required
  slurm.job.id:
    description: The Slurm job that the GPU is allocated to, or that has a process on it.
    type: string
    requirement_level: conditionally_required
  slurm.user:
    description: The user of the Slurm job, where a prolog wrote it down.
    type: string
    requirement_level: conditionally_required
  source:
    description: "Where the reading came from: `nvml`, `replay`, `nsys`, `server`, `triton` or `kubelet`."
    type: string
  span:
    description: The whole recording, or the time that the GPU worked.
    type: string
    enum: [recording, working]
  state:
    description: The links that are up, or all that the card has.
    type: string
    enum: [up, total]
  statistic:
    description: The figure taken of the counter's samples.
    type: string
    enum: [mean, p50, p90, p99, max]
  token.kind:
    name_override: kind
    description: Tokens that the engine read, or that it made.
    type: string
    enum: [prompt, generated]
  triton.hw.id:
    name_override: hw.id
    description: The GPU's UUID, where Triton names one.
    type: string
    requirement_level: conditionally_required
  triton.model:
    name_override: model
    description: The model's name.
    type: string
    requirement_level: conditionally_required
  triton.model_namespace:
    name_override: model_namespace
    description: The model's namespace, where Triton has namespaces.
    type: string
    requirement_level: conditionally_required
  triton.reason:
    name_override: reason
    description: Why the request failed, where Triton says.
    type: string
    requirement_level: conditionally_required
  triton.server:
    name_override: server
    description: As `server`, and only for an inference server.
    type: string
    requirement_level: conditionally_required
  triton.version:
    name_override: version
    description: The model's version.
    type: string
    requirement_level: conditionally_required
  unit:
    description: The part of the chip.
    type: string
    enum: [sm, sm_issue, occupancy, tensor, fp64, fp32, fp16, integer, dram]
  use:
    description: "What the time went to: `free`, `held`, `waiting`, `copying`, `peers`, `throttled`, `working`, `broken` or `unseen`."
    type: string
  verdict:
    description: One of the 14 verdicts on a GPU, or of the 11 on a model.
    type: string
  version:
    description: The model's version.
    type: string
  waits_for:
    description: What a task waits for.
    type: string
    enum: [cpu, io]
  xid:
    description: The XID's number.
    type: string

metrics:
  gpuwhy.bottleneck:
    enabled: true
    stability: alpha
    description: 1 for the verdict that holds now, 0 for the others.
    unit: ""
    gauge:
      value_type: int
    attributes: [gpu, hw.id, hw.name, source, verdict]
  gpuwhy.bottleneck.cause:
    enabled: true
    stability: alpha
    description: 1 for the cause of the GPU's waiting. Absent while no evidence shows one.
    unit: ""
    gauge:
      value_type: int
    attributes: [gpu, hw.id, hw.name, source, bottleneck.cause]
  gpuwhy.bottleneck.confidence:
    enabled: true
    stability: alpha
    description: How sure the verdict is. From 0.8 on, the readings rule the others out.
    unit: "1"
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source]
  gpuwhy.bottleneck.secondary:
    enabled: true
    stability: alpha
    description: 1 for each other verdict that also holds.
    unit: ""
    gauge:
      value_type: int
    attributes: [gpu, hw.id, hw.name, source, verdict]
  gpuwhy.bottleneck.time:
    enabled: true
    stability: alpha
    description: GPU time spent under each verdict, by owner. A saved report adds its time once.
    unit: "s"
    sum:
      value_type: double
      monotonic: true
      aggregation_temporality: cumulative
    attributes: [gpu, hw.id, hw.name, source, verdict, k8s.namespace.name, k8s.pod.name, k8s.container.name, slurm.job.id, slurm.user, slurm.account]
  gpuwhy.clock.frequency:
    enabled: true
    stability: alpha
    description: Clock frequency.
    unit: "Hz"
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source, clock]
  gpuwhy.clock.limit:
    enabled: true
    stability: alpha
    description: The highest clock that the card states.
    unit: "Hz"
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source, clock]
  gpuwhy.clock_event.activity:
    enabled: true
    stability: alpha
    description: Share of the latest sample for which the driver gave the reason. A reason that it did not give has no series.
    unit: "1"
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source, reason]
  gpuwhy.clock_event.time:
    enabled: true
    stability: alpha
    description: Time under the reason since the driver loaded.
    unit: "s"
    sum:
      value_type: double
      monotonic: true
      aggregation_temporality: cumulative
    attributes: [gpu, hw.id, hw.name, source, reason]
  gpuwhy.finding:
    enabled: true
    stability: alpha
    description: 1 for each pattern or fault that holds.
    unit: ""
    gauge:
      value_type: int
    attributes: [gpu, hw.id, hw.name, source, finding, severity]
  gpuwhy.finding.period:
    enabled: true
    stability: alpha
    description: Time between the repeats of a pattern.
    unit: "s"
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source, finding]
  gpuwhy.finding.time_left:
    enabled: true
    stability: alpha
    description: Time until a trend reaches its limit, such as a leak filling the memory.
    unit: "s"
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source, finding]
  gpuwhy.gpu.info:
    enabled: true
    stability: alpha
    description: Always 1; the attributes identify the GPU.
    unit: ""
    gauge:
      value_type: int
    attributes: [gpu, hw.id, hw.name, source, hw.driver_version, hw.parent, mig.instance, pci.bus_id]
  gpuwhy.gpu.owner:
    enabled: true
    stability: alpha
    description: An owner's share of the GPU. A GPU with one owner has these attributes on its other gauges too.
    unit: ""
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source, k8s.namespace.name, k8s.pod.name, k8s.container.name, slurm.job.id, slurm.user, slurm.account]
  gpuwhy.gpu.time:
    enabled: true
    stability: alpha
    description: GPU time by what it went to, and by owner. Every second goes to one use. A MIG instance adds its share of the card. A saved report adds its time once.
    unit: "s"
    sum:
      value_type: double
      monotonic: true
      aggregation_temporality: cumulative
    attributes: [gpu, hw.id, hw.name, source, use, k8s.namespace.name, k8s.pod.name, k8s.container.name, slurm.job.id, slurm.user, slurm.account]
  gpuwhy.health.deduction:
    enabled: true
    stability: alpha
    description: The points that a fault takes off the score.
    unit: ""
    gauge:
      value_type: int
    attributes: [gpu, hw.id, hw.name, source, finding]
  gpuwhy.health.score:
    enabled: true
    stability: alpha
    description: Health of the hardware, 0 to 100. Hard work costs nothing.
    unit: ""
    gauge:
      value_type: int
    attributes: [gpu, hw.id, hw.name, source]
  gpuwhy.history.up:
    enabled: true
    stability: alpha
    description: 0 if the last write to the history failed, otherwise 1. Absent while the history is off.
    unit: ""
    gauge:
      value_type: int
  gpuwhy.host.cpu.limit:
    enabled: true
    stability: alpha
    description: Cores that the GPU's job may use, by its affinity and its quota. It is the mean over the window, and absent unless the host is read.
    unit: "{cpu}"
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source]
  gpuwhy.host.cpu.throttled:
    enabled: true
    stability: alpha
    description: Share of its quota's periods in which the job's cgroup was throttled. It is the mean over the window, and absent unless the host is read.
    unit: "1"
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source]
  gpuwhy.host.cpu.usage:
    enabled: true
    stability: alpha
    description: Cores that the GPU's processes and their descendants use. It is the mean over the window, and absent unless the host is read.
    unit: "{cpu}"
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source]
  gpuwhy.host.main_thread.utilization:
    enabled: true
    stability: alpha
    description: Share of a core that the thread which feeds the GPU uses. It is the mean over the window, and absent unless the host is read.
    unit: "1"
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source]
  gpuwhy.host.waiting_tasks:
    enabled: true
    stability: alpha
    description: The job's tasks that wait for a core or for I/O. It is the mean over the window, and absent unless the host is read.
    unit: "{task}"
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source, waits_for]
  gpuwhy.impossible_readings:
    enabled: true
    stability: alpha
    description: Values that no hardware can give, which were left out. There is no series until there is one.
    unit: "{reading}"
    sum:
      value_type: int
      monotonic: true
      aggregation_temporality: cumulative
    attributes: [gpu, hw.id, hw.name, source, reading]
  gpuwhy.kernel_log.up:
    enabled: true
    stability: alpha
    description: 1 if the kernel log can be read. Without it, XIDs 79, 119 and 120 may be missed.
    unit: ""
    gauge:
      value_type: int
  gpuwhy.link.throughput:
    enabled: true
    stability: alpha
    description: Traffic over PCIe or NVLink.
    unit: "By/s"
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source, bus, network.io.direction]
  gpuwhy.loss:
    enabled: true
    stability: alpha
    description: Estimated share of time lost to waiting, or of the SM clock lost to a cause.
    unit: "1"
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source, cause]
  gpuwhy.memory.activity:
    enabled: true
    stability: alpha
    description: Share of time with memory being read or written; nvidia-smi's utilization.memory. It is the mean over the collection interval.
    unit: "1"
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source]
  gpuwhy.memory.remapped_rows:
    enabled: true
    stability: alpha
    description: Memory rows that were replaced by spare ones.
    unit: "{row}"
    sum:
      value_type: int
      monotonic: true
      aggregation_temporality: cumulative
    attributes: [gpu, hw.id, hw.name, source, error.type]
  gpuwhy.memory.retired_pages:
    enabled: true
    stability: alpha
    description: Memory pages that were taken out of use.
    unit: "{page}"
    sum:
      value_type: int
      monotonic: true
      aggregation_temporality: cumulative
    attributes: [gpu, hw.id, hw.name, source, error.type]
  gpuwhy.model.active_requests:
    enabled: true
    stability: alpha
    description: Requests that an LLM engine runs or has waiting, as a mean over the window's scrapes.
    unit: "{request}"
    gauge:
      value_type: double
    attributes: [server, model_namespace, model, version, replica, source, request.state]
  gpuwhy.model.batch_size:
    enabled: true
    stability: alpha
    description: Mean inferences in an execution, over the window.
    unit: "{inference}"
    gauge:
      value_type: double
    attributes: [server, model_namespace, model, version, replica, source]
  gpuwhy.model.bottleneck:
    enabled: true
    stability: alpha
    description: 1 for the verdict that holds for the model over the window, 0 for the others.
    unit: ""
    gauge:
      value_type: int
    attributes: [server, model_namespace, model, version, replica, source, verdict]
  gpuwhy.model.bottleneck.cause:
    enabled: true
    stability: alpha
    description: 1 for the cause behind the model's verdict. Absent while no evidence shows one.
    unit: ""
    gauge:
      value_type: int
    attributes: [server, model_namespace, model, version, replica, source, model.cause]
  gpuwhy.model.bottleneck.confidence:
    enabled: true
    stability: alpha
    description: How sure that verdict is.
    unit: "1"
    gauge:
      value_type: double
    attributes: [server, model_namespace, model, version, replica, source]
  gpuwhy.model.cache_hits:
    enabled: true
    stability: alpha
    description: Share of the window's cache lookups that hit.
    unit: "1"
    gauge:
      value_type: double
    attributes: [server, model_namespace, model, version, replica, source]
  gpuwhy.model.failures:
    enabled: true
    stability: alpha
    description: Share of the window's requests that failed.
    unit: "1"
    gauge:
      value_type: double
    attributes: [server, model_namespace, model, version, replica, source]
  gpuwhy.model.finding:
    enabled: true
    stability: alpha
    description: 1 for each finding that holds for the model.
    unit: ""
    gauge:
      value_type: int
    attributes: [server, model_namespace, model, version, replica, source, finding, severity]
  gpuwhy.model.gpu:
    enabled: true
    stability: alpha
    description: 1 for each GPU that the model may run on, to join its series with the GPU's.
    unit: ""
    gauge:
      value_type: int
    attributes: [server, model_namespace, model, version, replica, source, hw.id]
  gpuwhy.model.kv_cache.utilization:
    enabled: true
    stability: alpha
    description: Share of an LLM engine's KV cache in use, as a mean over the window's scrapes.
    unit: "1"
    gauge:
      value_type: double
    attributes: [server, model_namespace, model, version, replica, source]
  gpuwhy.model.latency:
    enabled: true
    stability: alpha
    description: Mean time of a successful request in each phase, over the window.
    unit: "s"
    gauge:
      value_type: double
    attributes: [server, model_namespace, model, version, replica, source, phase]
  gpuwhy.model.prefix_hits:
    enabled: true
    stability: alpha
    description: Share of the window's prompt tokens that an LLM engine found in its prefix cache.
    unit: "1"
    gauge:
      value_type: double
    attributes: [server, model_namespace, model, version, replica, source]
  gpuwhy.model.requests:
    enabled: true
    stability: alpha
    description: Successful requests, over the window.
    unit: "{request}/s"
    gauge:
      value_type: double
    attributes: [server, model_namespace, model, version, replica, source]
  gpuwhy.model.time_to_first_token:
    enabled: true
    stability: alpha
    description: Time from a request's arrival at an LLM engine to its first token, over the window.
    unit: "s"
    gauge:
      value_type: double
    attributes: [server, model_namespace, model, version, replica, source, model.statistic]
  gpuwhy.model.token_gap:
    enabled: true
    stability: alpha
    description: Time between two tokens of a request, over the window.
    unit: "s"
    gauge:
      value_type: double
    attributes: [server, model_namespace, model, version, replica, source, model.statistic]
  gpuwhy.model.tokens:
    enabled: true
    stability: alpha
    description: Tokens that an LLM engine read or made, over the window.
    unit: "{token}/s"
    gauge:
      value_type: double
    attributes: [server, model_namespace, model, version, replica, source, token.kind]
  gpuwhy.nsys.copy.pageable:
    enabled: true
    stability: alpha
    description: The part of those bytes whose host memory is not pinned.
    unit: "By"
    gauge:
      value_type: int
    attributes: [gpu, hw.id, hw.name, source, direction]
  gpuwhy.nsys.copy.size:
    enabled: true
    stability: alpha
    description: Bytes copied in the latest trace.
    unit: "By"
    gauge:
      value_type: int
    attributes: [gpu, hw.id, hw.name, source, direction]
  gpuwhy.nsys.frequency:
    enabled: true
    stability: alpha
    description: A clock of the latest nsys report.
    unit: "Hz"
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source, counter, span, statistic]
  gpuwhy.nsys.kernel.time:
    enabled: true
    stability: alpha
    description: Time of each of the latest trace's ten top kernels, with the kernel's own verdict.
    unit: "s"
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source, kernel, verdict]
  gpuwhy.nsys.launch.gaps:
    enabled: true
    stability: alpha
    description: Time of the latest trace in gaps under 100 µs, which are the launches themselves.
    unit: "s"
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source]
  gpuwhy.nsys.level:
    enabled: true
    stability: alpha
    description: A counter of the latest nsys report that is a count, such as warps.
    unit: ""
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source, counter, span, statistic]
  gpuwhy.nsys.range.time:
    enabled: true
    stability: alpha
    description: Host time in each of the latest trace's ten longest NVTX ranges.
    unit: "s"
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source, range]
  gpuwhy.nsys.time:
    enabled: true
    stability: alpha
    description: How the time of the latest CUDA trace divides, with no overlap.
    unit: "s"
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source, part]
  gpuwhy.nsys.utilization:
    enabled: true
    stability: alpha
    description: A counter of the latest nsys report that is a share of its peak.
    unit: "1"
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source, counter, span, statistic]
  gpuwhy.nvlink.errors:
    enabled: true
    stability: alpha
    description: Replay, recovery and CRC errors of all NVLinks.
    unit: "{error}"
    sum:
      value_type: int
      monotonic: true
      aggregation_temporality: cumulative
    attributes: [gpu, hw.id, hw.name, source]
  gpuwhy.nvlink.links:
    enabled: true
    stability: alpha
    description: NVLinks.
    unit: "{link}"
    gauge:
      value_type: int
    attributes: [gpu, hw.id, hw.name, source, state]
  gpuwhy.pcie.generation:
    enabled: true
    stability: alpha
    description: PCIe generation.
    unit: ""
    gauge:
      value_type: int
    attributes: [gpu, hw.id, hw.name, source, link]
  gpuwhy.pcie.replays:
    enabled: true
    stability: alpha
    description: Times that the PCIe link had to resend.
    unit: "{replay}"
    sum:
      value_type: int
      monotonic: true
      aggregation_temporality: cumulative
    attributes: [gpu, hw.id, hw.name, source]
  gpuwhy.pcie.width:
    enabled: true
    stability: alpha
    description: PCIe lanes.
    unit: "{lane}"
    gauge:
      value_type: int
    attributes: [gpu, hw.id, hw.name, source, link]
  gpuwhy.performance_state:
    enabled: true
    stability: alpha
    description: The P-state; 0 is the fastest.
    unit: ""
    gauge:
      value_type: int
    attributes: [gpu, hw.id, hw.name, source]
  gpuwhy.power.limit:
    enabled: true
    stability: alpha
    description: Power limit.
    unit: "W"
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source, limit]
  gpuwhy.process.memory:
    enabled: true
    stability: alpha
    description: GPU memory of each of the 16 largest processes.
    unit: "By"
    gauge:
      value_type: int
    attributes: [gpu, hw.id, hw.name, source, process.pid, process.executable.name]
  gpuwhy.process.utilization:
    enabled: true
    stability: alpha
    description: Share of time with a kernel of the process running, for the same processes.
    unit: "1"
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source, process.pid, process.executable.name]
  gpuwhy.processes:
    enabled: true
    stability: alpha
    description: Processes that hold the GPU.
    unit: "{process}"
    gauge:
      value_type: int
    attributes: [gpu, hw.id, hw.name, source]
  gpuwhy.recovery_action:
    enabled: true
    stability: alpha
    description: The driver's code for what it needs to recover; 0 is nothing.
    unit: ""
    gauge:
      value_type: int
    attributes: [gpu, hw.id, hw.name, source]
  gpuwhy.replay.skipped_lines:
    enabled: true
    stability: alpha
    description: Incomplete lines in the replayed log.
    unit: "{line}"
    gauge:
      value_type: int
  gpuwhy.source.errors:
    enabled: true
    stability: alpha
    description: The times that the source, or one of the live GPUs, could not be read.
    unit: "{error}"
    sum:
      value_type: int
      monotonic: true
      aggregation_temporality: cumulative
    attributes: [source, triton.server]
  gpuwhy.source.poll.duration:
    enabled: true
    stability: alpha
    description: How long the last poll of all live GPUs took.
    unit: "s"
    gauge:
      value_type: double
    attributes: [source]
  gpuwhy.source.released:
    enabled: true
    stability: alpha
    description: Present from `gpuwhy release` to `gpuwhy resume`. 1 if the source has let go of the GPUs, 0 if it has not yet.
    unit: ""
    gauge:
      value_type: int
    attributes: [source]
  gpuwhy.source.up:
    enabled: true
    stability: alpha
    description: 1 if the source answered, 0 if it is down. Absent while it is released.
    unit: ""
    gauge:
      value_type: int
    attributes: [source, triton.server]
  gpuwhy.straggler:
    enabled: true
    stability: alpha
    description: 1 for each way in which the GPU lags the others of its job.
    unit: ""
    gauge:
      value_type: int
    attributes: [gpu, hw.id, hw.name, source, metric, severity]
  # Triton's own families, which triton_families.go maps to these. mdatagen generates no summary
  # or histogram, so those stand here as gauges, with no attribute that can be dropped.
  gpuwhy.triton.cache.hit.duration:
    enabled: true
    stability: alpha
    description: Duration of a lookup that hit.
    extended_documentation: It is sent as a summary, which this table cannot show.
    unit: "s"
    gauge:
      value_type: double
    attributes: [triton.server, triton.model_namespace, triton.model, triton.version, triton.hw.id]
  gpuwhy.triton.cache.hit.time:
    enabled: true
    stability: alpha
    description: Time in lookups that hit.
    unit: "s"
    sum:
      value_type: double
      monotonic: true
      aggregation_temporality: cumulative
    attributes: [server, triton.model_namespace, model, version, triton.hw.id]
  gpuwhy.triton.cache.hits:
    enabled: true
    stability: alpha
    description: Requests answered from the response cache.
    unit: "{request}"
    sum:
      value_type: double
      monotonic: true
      aggregation_temporality: cumulative
    attributes: [server, triton.model_namespace, model, version, triton.hw.id]
  gpuwhy.triton.cache.miss.duration:
    enabled: true
    stability: alpha
    description: Duration of a miss's lookup and storing.
    extended_documentation: It is sent as a summary, which this table cannot show.
    unit: "s"
    gauge:
      value_type: double
    attributes: [triton.server, triton.model_namespace, triton.model, triton.version, triton.hw.id]
  gpuwhy.triton.cache.miss.time:
    enabled: true
    stability: alpha
    description: Time in lookups that missed, and in storing their responses.
    unit: "s"
    sum:
      value_type: double
      monotonic: true
      aggregation_temporality: cumulative
    attributes: [server, triton.model_namespace, model, version, triton.hw.id]
  gpuwhy.triton.cache.misses:
    enabled: true
    stability: alpha
    description: Requests that missed the response cache.
    unit: "{request}"
    sum:
      value_type: double
      monotonic: true
      aggregation_temporality: cumulative
    attributes: [server, triton.model_namespace, model, version, triton.hw.id]
  gpuwhy.triton.cpu.memory.limit:
    enabled: true
    stability: alpha
    description: Size of the host's memory.
    unit: "By"
    sum:
      value_type: double
      monotonic: false
      aggregation_temporality: cumulative
    attributes: [server]
  gpuwhy.triton.cpu.memory.usage:
    enabled: true
    stability: alpha
    description: Host memory in use.
    unit: "By"
    sum:
      value_type: double
      monotonic: false
      aggregation_temporality: cumulative
    attributes: [server]
  gpuwhy.triton.cpu.utilization:
    enabled: true
    stability: alpha
    description: Share of the whole host's CPU time in use.
    unit: "1"
    gauge:
      value_type: double
    attributes: [server]
  gpuwhy.triton.executions:
    enabled: true
    stability: alpha
    description: Runs of the model.
    unit: "{execution}"
    sum:
      value_type: double
      monotonic: true
      aggregation_temporality: cumulative
    attributes: [server, triton.model_namespace, model, version, triton.hw.id]
  gpuwhy.triton.first_response.duration:
    enabled: true
    stability: alpha
    description: Time to a request's first response.
    extended_documentation: It is sent as a histogram, which this table cannot show.
    unit: "s"
    gauge:
      value_type: double
    attributes: [triton.server, triton.model_namespace, triton.model, triton.version, triton.hw.id]
  gpuwhy.triton.gpu.energy:
    enabled: true
    stability: alpha
    description: Energy used by the GPU since Triton started.
    unit: "J"
    sum:
      value_type: double
      monotonic: true
      aggregation_temporality: cumulative
    attributes: [server, hw.id]
  gpuwhy.triton.gpu.memory.limit:
    enabled: true
    stability: alpha
    description: Size of the GPU's memory.
    unit: "By"
    sum:
      value_type: double
      monotonic: false
      aggregation_temporality: cumulative
    attributes: [server, hw.id]
  gpuwhy.triton.gpu.memory.usage:
    enabled: true
    stability: alpha
    description: GPU memory in use, by all processes.
    unit: "By"
    sum:
      value_type: double
      monotonic: false
      aggregation_temporality: cumulative
    attributes: [server, hw.id]
  gpuwhy.triton.gpu.power:
    enabled: true
    stability: alpha
    description: Power drawn by the GPU.
    unit: "W"
    gauge:
      value_type: double
    attributes: [server, hw.id]
  gpuwhy.triton.gpu.power.limit:
    enabled: true
    stability: alpha
    description: The GPU's power limit.
    unit: "W"
    gauge:
      value_type: double
    attributes: [server, hw.id]
  gpuwhy.triton.gpu.utilization:
    enabled: true
    stability: alpha
    description: Share of time with a kernel running, at Triton's last poll.
    unit: "1"
    gauge:
      value_type: double
    attributes: [server, hw.id]
  gpuwhy.triton.infer.duration:
    enabled: true
    stability: alpha
    description: Duration of running the model for a request.
    extended_documentation: It is sent as a summary, which this table cannot show.
    unit: "s"
    gauge:
      value_type: double
    attributes: [triton.server, triton.model_namespace, triton.model, triton.version, triton.hw.id]
  gpuwhy.triton.infer.time:
    enabled: true
    stability: alpha
    description: Their time in the model.
    unit: "s"
    sum:
      value_type: double
      monotonic: true
      aggregation_temporality: cumulative
    attributes: [server, triton.model_namespace, model, version, triton.hw.id]
  gpuwhy.triton.inferences:
    enabled: true
    stability: alpha
    description: Batch items computed, without cache hits.
    unit: "{inference}"
    sum:
      value_type: double
      monotonic: true
      aggregation_temporality: cumulative
    attributes: [server, triton.model_namespace, model, version, triton.hw.id]
  gpuwhy.triton.input.duration:
    enabled: true
    stability: alpha
    description: Duration of preparing a request's inputs.
    extended_documentation: It is sent as a summary, which this table cannot show.
    unit: "s"
    gauge:
      value_type: double
    attributes: [triton.server, triton.model_namespace, triton.model, triton.version, triton.hw.id]
  gpuwhy.triton.input.time:
    enabled: true
    stability: alpha
    description: Their time in preparing inputs.
    unit: "s"
    sum:
      value_type: double
      monotonic: true
      aggregation_temporality: cumulative
    attributes: [server, triton.model_namespace, model, version, triton.hw.id]
  gpuwhy.triton.load.duration:
    enabled: true
    stability: alpha
    description: Time that the model took to load.
    unit: "s"
    gauge:
      value_type: double
    attributes: [server, triton.model_namespace, model, version, triton.hw.id]
  gpuwhy.triton.output.duration:
    enabled: true
    stability: alpha
    description: Duration of preparing a request's outputs.
    extended_documentation: It is sent as a summary, which this table cannot show.
    unit: "s"
    gauge:
      value_type: double
    attributes: [triton.server, triton.model_namespace, triton.model, triton.version, triton.hw.id]
  gpuwhy.triton.output.time:
    enabled: true
    stability: alpha
    description: Their time in preparing outputs.
    unit: "s"
    sum:
      value_type: double
      monotonic: true
      aggregation_temporality: cumulative
    attributes: [server, triton.model_namespace, model, version, triton.hw.id]
  gpuwhy.triton.pinned_memory.limit:
    enabled: true
    stability: alpha
    description: Size of the pinned memory pool.
    unit: "By"
    sum:
      value_type: double
      monotonic: false
      aggregation_temporality: cumulative
    attributes: [server]
  gpuwhy.triton.pinned_memory.usage:
    enabled: true
    stability: alpha
    description: Pinned memory in use.
    unit: "By"
    sum:
      value_type: double
      monotonic: false
      aggregation_temporality: cumulative
    attributes: [server]
  gpuwhy.triton.queue.duration:
    enabled: true
    stability: alpha
    description: Duration of a request's wait in the queue.
    extended_documentation: It is sent as a summary, which this table cannot show.
    unit: "s"
    gauge:
      value_type: double
    attributes: [triton.server, triton.model_namespace, triton.model, triton.version, triton.hw.id]
  gpuwhy.triton.queue.time:
    enabled: true
    stability: alpha
    description: Their time in the queue.
    unit: "s"
    sum:
      value_type: double
      monotonic: true
      aggregation_temporality: cumulative
    attributes: [server, triton.model_namespace, model, version, triton.hw.id]
  gpuwhy.triton.request.duration:
    enabled: true
    stability: alpha
    description: Duration of a successful request.
    extended_documentation: It is sent as a summary, which this table cannot show.
    unit: "s"
    gauge:
      value_type: double
    attributes: [triton.server, triton.model_namespace, triton.model, triton.version, triton.hw.id]
  gpuwhy.triton.request.time:
    enabled: true
    stability: alpha
    description: Time of the successful requests.
    unit: "s"
    sum:
      value_type: double
      monotonic: true
      aggregation_temporality: cumulative
    attributes: [server, triton.model_namespace, model, version, triton.hw.id]
  gpuwhy.triton.requests.failed:
    enabled: true
    stability: alpha
    description: Requests that failed after they were queued.
    unit: "{request}"
    sum:
      value_type: double
      monotonic: true
      aggregation_temporality: cumulative
    attributes: [server, triton.model_namespace, model, version, triton.hw.id, triton.reason]
  gpuwhy.triton.requests.pending:
    enabled: true
    stability: alpha
    description: Requests that are accepted and not yet with a backend.
    unit: "{request}"
    gauge:
      value_type: double
    attributes: [server, triton.model_namespace, model, version, triton.hw.id]
  gpuwhy.triton.requests.succeeded:
    enabled: true
    stability: alpha
    description: Requests that succeeded.
    unit: "{request}"
    sum:
      value_type: double
      monotonic: true
      aggregation_temporality: cumulative
    attributes: [server, triton.model_namespace, model, version, triton.hw.id]
  gpuwhy.unit.activity:
    enabled: true
    stability: alpha
    description: A hardware counter, as a share of its peak and a mean over the collection interval. The driver has these from Hopper on.
    unit: "1"
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source, unit]
  gpuwhy.xid.errors:
    enabled: true
    stability: alpha
    description: XID events since the collector started.
    unit: "{error}"
    sum:
      value_type: int
      monotonic: true
      aggregation_temporality: cumulative
    attributes: [gpu, hw.id, hw.name, source, xid]
  hw.energy:
    enabled: true
    stability: alpha
    description: Energy used since the driver loaded.
    unit: "J"
    sum:
      value_type: double
      monotonic: true
      aggregation_temporality: cumulative
    attributes: [gpu, hw.id, hw.name, source, hw.type]
  hw.errors:
    enabled: true
    stability: alpha
    description: ECC errors since the driver loaded.
    unit: "{error}"
    sum:
      value_type: int
      monotonic: true
      aggregation_temporality: cumulative
    attributes: [gpu, hw.id, hw.name, source, hw.type, error.type]
  hw.fan.speed_ratio:
    enabled: true
    stability: alpha
    description: The fan's intended speed, as a share of its rated one.
    unit: "1"
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source]
  hw.gpu.memory.limit:
    enabled: true
    stability: alpha
    description: Size of the GPU's memory.
    unit: "By"
    sum:
      value_type: int
      monotonic: false
      aggregation_temporality: cumulative
    attributes: [gpu, hw.id, hw.name, source]
  hw.gpu.memory.usage:
    enabled: true
    stability: alpha
    description: Memory in use.
    unit: "By"
    sum:
      value_type: int
      monotonic: false
      aggregation_temporality: cumulative
    attributes: [gpu, hw.id, hw.name, source]
  hw.gpu.memory.utilization:
    enabled: true
    stability: alpha
    description: Share of the memory that is in use.
    unit: "1"
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source]
  hw.gpu.utilization:
    enabled: true
    stability: alpha
    description: Share of time with at least one kernel running, or with the engine in use, over the collection interval. It says nothing of how much of the chip works.
    unit: "1"
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source, hw.gpu.task]
  hw.power:
    enabled: true
    stability: alpha
    description: Power drawn, as the mean over the collection interval.
    unit: "W"
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source, hw.type]
  hw.status:
    enabled: true
    stability: alpha
    description: 1 for the state that holds. A fault that costs health is `degraded`; a health of 0 is `failed`.
    unit: "1"
    sum:
      value_type: int
      monotonic: false
      aggregation_temporality: cumulative
    attributes: [gpu, hw.id, hw.name, source, hw.type, hw.state]
  hw.temperature:
    enabled: true
    stability: alpha
    description: Temperature.
    unit: "Cel"
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source, hw.sensor_location]
  hw.temperature.limit:
    enabled: true
    stability: alpha
    description: The core's temperature thresholds.
    unit: "Cel"
    gauge:
      value_type: double
    attributes: [gpu, hw.id, hw.name, source, hw.limit_type]
