default:
all_set:
  metrics:
    gpuwhy.bottleneck:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","verdict"]
    gpuwhy.bottleneck.cause:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","cause"]
    gpuwhy.bottleneck.confidence:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source"]
    gpuwhy.bottleneck.secondary:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","verdict"]
    gpuwhy.bottleneck.time:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","verdict","k8s.namespace.name","k8s.pod.name","k8s.container.name","slurm.job.id","slurm.user","slurm.account"]
    gpuwhy.clock.frequency:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","clock"]
    gpuwhy.clock.limit:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","clock"]
    gpuwhy.clock_event.activity:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","reason"]
    gpuwhy.clock_event.time:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","reason"]
    gpuwhy.finding:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","finding","severity"]
    gpuwhy.finding.period:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","finding"]
    gpuwhy.finding.time_left:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","finding"]
    gpuwhy.gpu.info:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","hw.driver_version","hw.parent","mig.instance","pci.bus_id"]
    gpuwhy.gpu.owner:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","k8s.namespace.name","k8s.pod.name","k8s.container.name","slurm.job.id","slurm.user","slurm.account"]
    gpuwhy.gpu.time:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","use","k8s.namespace.name","k8s.pod.name","k8s.container.name","slurm.job.id","slurm.user","slurm.account"]
    gpuwhy.health.deduction:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","finding"]
    gpuwhy.health.score:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source"]
    gpuwhy.history.up:
      enabled: true
    gpuwhy.host.cpu.limit:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source"]
    gpuwhy.host.cpu.throttled:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source"]
    gpuwhy.host.cpu.usage:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source"]
    gpuwhy.host.main_thread.utilization:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source"]
    gpuwhy.host.waiting_tasks:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","waits_for"]
    gpuwhy.impossible_readings:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","reading"]
    gpuwhy.kernel_log.up:
      enabled: true
    gpuwhy.link.throughput:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","bus","network.io.direction"]
    gpuwhy.loss:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","cause"]
    gpuwhy.memory.activity:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source"]
    gpuwhy.memory.remapped_rows:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","error.type"]
    gpuwhy.memory.retired_pages:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","error.type"]
    gpuwhy.model.active_requests:
      enabled: true
      attributes: ["server","model_namespace","model","version","replica","source","state"]
    gpuwhy.model.batch_size:
      enabled: true
      attributes: ["server","model_namespace","model","version","replica","source"]
    gpuwhy.model.bottleneck:
      enabled: true
      attributes: ["server","model_namespace","model","version","replica","source","verdict"]
    gpuwhy.model.bottleneck.cause:
      enabled: true
      attributes: ["server","model_namespace","model","version","replica","source","cause"]
    gpuwhy.model.bottleneck.confidence:
      enabled: true
      attributes: ["server","model_namespace","model","version","replica","source"]
    gpuwhy.model.cache_hits:
      enabled: true
      attributes: ["server","model_namespace","model","version","replica","source"]
    gpuwhy.model.failures:
      enabled: true
      attributes: ["server","model_namespace","model","version","replica","source"]
    gpuwhy.model.finding:
      enabled: true
      attributes: ["server","model_namespace","model","version","replica","source","finding","severity"]
    gpuwhy.model.gpu:
      enabled: true
      attributes: ["server","model_namespace","model","version","replica","source","hw.id"]
    gpuwhy.model.kv_cache.utilization:
      enabled: true
      attributes: ["server","model_namespace","model","version","replica","source"]
    gpuwhy.model.latency:
      enabled: true
      attributes: ["server","model_namespace","model","version","replica","source","phase"]
    gpuwhy.model.prefix_hits:
      enabled: true
      attributes: ["server","model_namespace","model","version","replica","source"]
    gpuwhy.model.requests:
      enabled: true
      attributes: ["server","model_namespace","model","version","replica","source"]
    gpuwhy.model.time_to_first_token:
      enabled: true
      attributes: ["server","model_namespace","model","version","replica","source","statistic"]
    gpuwhy.model.token_gap:
      enabled: true
      attributes: ["server","model_namespace","model","version","replica","source","statistic"]
    gpuwhy.model.tokens:
      enabled: true
      attributes: ["server","model_namespace","model","version","replica","source","kind"]
    gpuwhy.nsys.copy.pageable:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","direction"]
    gpuwhy.nsys.copy.size:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","direction"]
    gpuwhy.nsys.frequency:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","counter","span","statistic"]
    gpuwhy.nsys.kernel.time:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","kernel","verdict"]
    gpuwhy.nsys.launch.gaps:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source"]
    gpuwhy.nsys.level:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","counter","span","statistic"]
    gpuwhy.nsys.range.time:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","range"]
    gpuwhy.nsys.time:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","part"]
    gpuwhy.nsys.utilization:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","counter","span","statistic"]
    gpuwhy.nvlink.errors:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source"]
    gpuwhy.nvlink.links:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","state"]
    gpuwhy.pcie.generation:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","link"]
    gpuwhy.pcie.replays:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source"]
    gpuwhy.pcie.width:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","link"]
    gpuwhy.performance_state:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source"]
    gpuwhy.power.limit:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","limit"]
    gpuwhy.process.memory:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","process.pid","process.executable.name"]
    gpuwhy.process.utilization:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","process.pid","process.executable.name"]
    gpuwhy.processes:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source"]
    gpuwhy.recovery_action:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source"]
    gpuwhy.replay.skipped_lines:
      enabled: true
    gpuwhy.source.errors:
      enabled: true
      attributes: ["source","server"]
    gpuwhy.source.poll.duration:
      enabled: true
      attributes: ["source"]
    gpuwhy.source.released:
      enabled: true
      attributes: ["source"]
    gpuwhy.source.up:
      enabled: true
      attributes: ["source","server"]
    gpuwhy.straggler:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","metric","severity"]
    gpuwhy.triton.cache.hit.duration:
      enabled: true
    gpuwhy.triton.cache.hit.time:
      enabled: true
      attributes: ["server","model_namespace","model","version","hw.id"]
    gpuwhy.triton.cache.hits:
      enabled: true
      attributes: ["server","model_namespace","model","version","hw.id"]
    gpuwhy.triton.cache.miss.duration:
      enabled: true
    gpuwhy.triton.cache.miss.time:
      enabled: true
      attributes: ["server","model_namespace","model","version","hw.id"]
    gpuwhy.triton.cache.misses:
      enabled: true
      attributes: ["server","model_namespace","model","version","hw.id"]
    gpuwhy.triton.cpu.memory.limit:
      enabled: true
      attributes: ["server"]
    gpuwhy.triton.cpu.memory.usage:
      enabled: true
      attributes: ["server"]
    gpuwhy.triton.cpu.utilization:
      enabled: true
      attributes: ["server"]
    gpuwhy.triton.executions:
      enabled: true
      attributes: ["server","model_namespace","model","version","hw.id"]
    gpuwhy.triton.first_response.duration:
      enabled: true
    gpuwhy.triton.gpu.energy:
      enabled: true
      attributes: ["server","hw.id"]
    gpuwhy.triton.gpu.memory.limit:
      enabled: true
      attributes: ["server","hw.id"]
    gpuwhy.triton.gpu.memory.usage:
      enabled: true
      attributes: ["server","hw.id"]
    gpuwhy.triton.gpu.power:
      enabled: true
      attributes: ["server","hw.id"]
    gpuwhy.triton.gpu.power.limit:
      enabled: true
      attributes: ["server","hw.id"]
    gpuwhy.triton.gpu.utilization:
      enabled: true
      attributes: ["server","hw.id"]
    gpuwhy.triton.infer.duration:
      enabled: true
    gpuwhy.triton.infer.time:
      enabled: true
      attributes: ["server","model_namespace","model","version","hw.id"]
    gpuwhy.triton.inferences:
      enabled: true
      attributes: ["server","model_namespace","model","version","hw.id"]
    gpuwhy.triton.input.duration:
      enabled: true
    gpuwhy.triton.input.time:
      enabled: true
      attributes: ["server","model_namespace","model","version","hw.id"]
    gpuwhy.triton.load.duration:
      enabled: true
      attributes: ["server","model_namespace","model","version","hw.id"]
    gpuwhy.triton.output.duration:
      enabled: true
    gpuwhy.triton.output.time:
      enabled: true
      attributes: ["server","model_namespace","model","version","hw.id"]
    gpuwhy.triton.pinned_memory.limit:
      enabled: true
      attributes: ["server"]
    gpuwhy.triton.pinned_memory.usage:
      enabled: true
      attributes: ["server"]
    gpuwhy.triton.queue.duration:
      enabled: true
    gpuwhy.triton.queue.time:
      enabled: true
      attributes: ["server","model_namespace","model","version","hw.id"]
    gpuwhy.triton.request.duration:
      enabled: true
    gpuwhy.triton.request.time:
      enabled: true
      attributes: ["server","model_namespace","model","version","hw.id"]
    gpuwhy.triton.requests.failed:
      enabled: true
      attributes: ["server","model_namespace","model","version","hw.id","reason"]
    gpuwhy.triton.requests.pending:
      enabled: true
      attributes: ["server","model_namespace","model","version","hw.id"]
    gpuwhy.triton.requests.succeeded:
      enabled: true
      attributes: ["server","model_namespace","model","version","hw.id"]
    gpuwhy.unit.activity:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","unit"]
    gpuwhy.xid.errors:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","xid"]
    hw.energy:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","hw.type"]
    hw.errors:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","hw.type","error.type"]
    hw.fan.speed_ratio:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source"]
    hw.gpu.memory.limit:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source"]
    hw.gpu.memory.usage:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source"]
    hw.gpu.memory.utilization:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source"]
    hw.gpu.utilization:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","hw.gpu.task"]
    hw.power:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","hw.type"]
    hw.status:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","hw.type","hw.state"]
    hw.temperature:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","hw.sensor_location"]
    hw.temperature.limit:
      enabled: true
      attributes: ["gpu","hw.id","hw.name","source","hw.limit_type"]
  resource_attributes:
    host.name:
      enabled: true
    service.instance.id:
      enabled: true
    service.name:
      enabled: true
reaggregate_set:
  metrics:
    gpuwhy.bottleneck:
      enabled: true
      attributes: []
    gpuwhy.bottleneck.cause:
      enabled: true
      attributes: []
    gpuwhy.bottleneck.confidence:
      enabled: true
      attributes: []
    gpuwhy.bottleneck.secondary:
      enabled: true
      attributes: []
    gpuwhy.bottleneck.time:
      enabled: true
      attributes: []
    gpuwhy.clock.frequency:
      enabled: true
      attributes: []
    gpuwhy.clock.limit:
      enabled: true
      attributes: []
    gpuwhy.clock_event.activity:
      enabled: true
      attributes: []
    gpuwhy.clock_event.time:
      enabled: true
      attributes: []
    gpuwhy.finding:
      enabled: true
      attributes: []
    gpuwhy.finding.period:
      enabled: true
      attributes: []
    gpuwhy.finding.time_left:
      enabled: true
      attributes: []
    gpuwhy.gpu.info:
      enabled: true
      attributes: []
    gpuwhy.gpu.owner:
      enabled: true
      attributes: []
    gpuwhy.gpu.time:
      enabled: true
      attributes: []
    gpuwhy.health.deduction:
      enabled: true
      attributes: []
    gpuwhy.health.score:
      enabled: true
      attributes: []
    gpuwhy.history.up:
      enabled: true
    gpuwhy.host.cpu.limit:
      enabled: true
      attributes: []
    gpuwhy.host.cpu.throttled:
      enabled: true
      attributes: []
    gpuwhy.host.cpu.usage:
      enabled: true
      attributes: []
    gpuwhy.host.main_thread.utilization:
      enabled: true
      attributes: []
    gpuwhy.host.waiting_tasks:
      enabled: true
      attributes: []
    gpuwhy.impossible_readings:
      enabled: true
      attributes: []
    gpuwhy.kernel_log.up:
      enabled: true
    gpuwhy.link.throughput:
      enabled: true
      attributes: []
    gpuwhy.loss:
      enabled: true
      attributes: []
    gpuwhy.memory.activity:
      enabled: true
      attributes: []
    gpuwhy.memory.remapped_rows:
      enabled: true
      attributes: []
    gpuwhy.memory.retired_pages:
      enabled: true
      attributes: []
    gpuwhy.model.active_requests:
      enabled: true
      attributes: []
    gpuwhy.model.batch_size:
      enabled: true
      attributes: []
    gpuwhy.model.bottleneck:
      enabled: true
      attributes: []
    gpuwhy.model.bottleneck.cause:
      enabled: true
      attributes: []
    gpuwhy.model.bottleneck.confidence:
      enabled: true
      attributes: []
    gpuwhy.model.cache_hits:
      enabled: true
      attributes: []
    gpuwhy.model.failures:
      enabled: true
      attributes: []
    gpuwhy.model.finding:
      enabled: true
      attributes: []
    gpuwhy.model.gpu:
      enabled: true
      attributes: []
    gpuwhy.model.kv_cache.utilization:
      enabled: true
      attributes: []
    gpuwhy.model.latency:
      enabled: true
      attributes: []
    gpuwhy.model.prefix_hits:
      enabled: true
      attributes: []
    gpuwhy.model.requests:
      enabled: true
      attributes: []
    gpuwhy.model.time_to_first_token:
      enabled: true
      attributes: []
    gpuwhy.model.token_gap:
      enabled: true
      attributes: []
    gpuwhy.model.tokens:
      enabled: true
      attributes: []
    gpuwhy.nsys.copy.pageable:
      enabled: true
      attributes: []
    gpuwhy.nsys.copy.size:
      enabled: true
      attributes: []
    gpuwhy.nsys.frequency:
      enabled: true
      attributes: []
    gpuwhy.nsys.kernel.time:
      enabled: true
      attributes: []
    gpuwhy.nsys.launch.gaps:
      enabled: true
      attributes: []
    gpuwhy.nsys.level:
      enabled: true
      attributes: []
    gpuwhy.nsys.range.time:
      enabled: true
      attributes: []
    gpuwhy.nsys.time:
      enabled: true
      attributes: []
    gpuwhy.nsys.utilization:
      enabled: true
      attributes: []
    gpuwhy.nvlink.errors:
      enabled: true
      attributes: []
    gpuwhy.nvlink.links:
      enabled: true
      attributes: []
    gpuwhy.pcie.generation:
      enabled: true
      attributes: []
    gpuwhy.pcie.replays:
      enabled: true
      attributes: []
    gpuwhy.pcie.width:
      enabled: true
      attributes: []
    gpuwhy.performance_state:
      enabled: true
      attributes: []
    gpuwhy.power.limit:
      enabled: true
      attributes: []
    gpuwhy.process.memory:
      enabled: true
      attributes: []
    gpuwhy.process.utilization:
      enabled: true
      attributes: []
    gpuwhy.processes:
      enabled: true
      attributes: []
    gpuwhy.recovery_action:
      enabled: true
      attributes: []
    gpuwhy.replay.skipped_lines:
      enabled: true
    gpuwhy.source.errors:
      enabled: true
      attributes: []
    gpuwhy.source.poll.duration:
      enabled: true
      attributes: []
    gpuwhy.source.released:
      enabled: true
      attributes: []
    gpuwhy.source.up:
      enabled: true
      attributes: []
    gpuwhy.straggler:
      enabled: true
      attributes: []
    gpuwhy.triton.cache.hit.duration:
      enabled: true
    gpuwhy.triton.cache.hit.time:
      enabled: true
      attributes: []
    gpuwhy.triton.cache.hits:
      enabled: true
      attributes: []
    gpuwhy.triton.cache.miss.duration:
      enabled: true
    gpuwhy.triton.cache.miss.time:
      enabled: true
      attributes: []
    gpuwhy.triton.cache.misses:
      enabled: true
      attributes: []
    gpuwhy.triton.cpu.memory.limit:
      enabled: true
      attributes: []
    gpuwhy.triton.cpu.memory.usage:
      enabled: true
      attributes: []
    gpuwhy.triton.cpu.utilization:
      enabled: true
      attributes: []
    gpuwhy.triton.executions:
      enabled: true
      attributes: []
    gpuwhy.triton.first_response.duration:
      enabled: true
    gpuwhy.triton.gpu.energy:
      enabled: true
      attributes: []
    gpuwhy.triton.gpu.memory.limit:
      enabled: true
      attributes: []
    gpuwhy.triton.gpu.memory.usage:
      enabled: true
      attributes: []
    gpuwhy.triton.gpu.power:
      enabled: true
      attributes: []
    gpuwhy.triton.gpu.power.limit:
      enabled: true
      attributes: []
    gpuwhy.triton.gpu.utilization:
      enabled: true
      attributes: []
    gpuwhy.triton.infer.duration:
      enabled: true
    gpuwhy.triton.infer.time:
      enabled: true
      attributes: []
    gpuwhy.triton.inferences:
      enabled: true
      attributes: []
    gpuwhy.triton.input.duration:
      enabled: true
    gpuwhy.triton.input.time:
      enabled: true
      attributes: []
    gpuwhy.triton.load.duration:
      enabled: true
      attributes: []
    gpuwhy.triton.output.duration:
      enabled: true
    gpuwhy.triton.output.time:
      enabled: true
      attributes: []
    gpuwhy.triton.pinned_memory.limit:
      enabled: true
      attributes: []
    gpuwhy.triton.pinned_memory.usage:
      enabled: true
      attributes: []
    gpuwhy.triton.queue.duration:
      enabled: true
    gpuwhy.triton.queue.time:
      enabled: true
      attributes: []
    gpuwhy.triton.request.duration:
      enabled: true
    gpuwhy.triton.request.time:
      enabled: true
      attributes: []
    gpuwhy.triton.requests.failed:
      enabled: true
      attributes: []
    gpuwhy.triton.requests.pending:
      enabled: true
      attributes: []
    gpuwhy.triton.requests.succeeded:
      enabled: true
      attributes: []
    gpuwhy.unit.activity:
      enabled: true
      attributes: []
    gpuwhy.xid.errors:
      enabled: true
      attributes: []
    hw.energy:
      enabled: true
      attributes: []
    hw.errors:
      enabled: true
      attributes: []
    hw.fan.speed_ratio:
      enabled: true
      attributes: []
    hw.gpu.memory.limit:
      enabled: true
      attributes: []
    hw.gpu.memory.usage:
      enabled: true
      attributes: []
    hw.gpu.memory.utilization:
      enabled: true
      attributes: []
    hw.gpu.utilization:
      enabled: true
      attributes: []
    hw.power:
      enabled: true
      attributes: []
    hw.status:
      enabled: true
      attributes: []
    hw.temperature:
      enabled: true
      attributes: []
    hw.temperature.limit:
      enabled: true
      attributes: []
  resource_attributes:
    host.name:
      enabled: true
    service.instance.id:
      enabled: true
    service.name:
      enabled: true
none_set:
  metrics:
    gpuwhy.bottleneck:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","verdict"]
    gpuwhy.bottleneck.cause:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","cause"]
    gpuwhy.bottleneck.confidence:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source"]
    gpuwhy.bottleneck.secondary:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","verdict"]
    gpuwhy.bottleneck.time:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","verdict","k8s.namespace.name","k8s.pod.name","k8s.container.name","slurm.job.id","slurm.user","slurm.account"]
    gpuwhy.clock.frequency:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","clock"]
    gpuwhy.clock.limit:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","clock"]
    gpuwhy.clock_event.activity:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","reason"]
    gpuwhy.clock_event.time:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","reason"]
    gpuwhy.finding:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","finding","severity"]
    gpuwhy.finding.period:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","finding"]
    gpuwhy.finding.time_left:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","finding"]
    gpuwhy.gpu.info:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","hw.driver_version","hw.parent","mig.instance","pci.bus_id"]
    gpuwhy.gpu.owner:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","k8s.namespace.name","k8s.pod.name","k8s.container.name","slurm.job.id","slurm.user","slurm.account"]
    gpuwhy.gpu.time:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","use","k8s.namespace.name","k8s.pod.name","k8s.container.name","slurm.job.id","slurm.user","slurm.account"]
    gpuwhy.health.deduction:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","finding"]
    gpuwhy.health.score:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source"]
    gpuwhy.history.up:
      enabled: false
    gpuwhy.host.cpu.limit:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source"]
    gpuwhy.host.cpu.throttled:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source"]
    gpuwhy.host.cpu.usage:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source"]
    gpuwhy.host.main_thread.utilization:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source"]
    gpuwhy.host.waiting_tasks:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","waits_for"]
    gpuwhy.impossible_readings:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","reading"]
    gpuwhy.kernel_log.up:
      enabled: false
    gpuwhy.link.throughput:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","bus","network.io.direction"]
    gpuwhy.loss:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","cause"]
    gpuwhy.memory.activity:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source"]
    gpuwhy.memory.remapped_rows:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","error.type"]
    gpuwhy.memory.retired_pages:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","error.type"]
    gpuwhy.model.active_requests:
      enabled: false
      attributes: ["server","model_namespace","model","version","replica","source","state"]
    gpuwhy.model.batch_size:
      enabled: false
      attributes: ["server","model_namespace","model","version","replica","source"]
    gpuwhy.model.bottleneck:
      enabled: false
      attributes: ["server","model_namespace","model","version","replica","source","verdict"]
    gpuwhy.model.bottleneck.cause:
      enabled: false
      attributes: ["server","model_namespace","model","version","replica","source","cause"]
    gpuwhy.model.bottleneck.confidence:
      enabled: false
      attributes: ["server","model_namespace","model","version","replica","source"]
    gpuwhy.model.cache_hits:
      enabled: false
      attributes: ["server","model_namespace","model","version","replica","source"]
    gpuwhy.model.failures:
      enabled: false
      attributes: ["server","model_namespace","model","version","replica","source"]
    gpuwhy.model.finding:
      enabled: false
      attributes: ["server","model_namespace","model","version","replica","source","finding","severity"]
    gpuwhy.model.gpu:
      enabled: false
      attributes: ["server","model_namespace","model","version","replica","source","hw.id"]
    gpuwhy.model.kv_cache.utilization:
      enabled: false
      attributes: ["server","model_namespace","model","version","replica","source"]
    gpuwhy.model.latency:
      enabled: false
      attributes: ["server","model_namespace","model","version","replica","source","phase"]
    gpuwhy.model.prefix_hits:
      enabled: false
      attributes: ["server","model_namespace","model","version","replica","source"]
    gpuwhy.model.requests:
      enabled: false
      attributes: ["server","model_namespace","model","version","replica","source"]
    gpuwhy.model.time_to_first_token:
      enabled: false
      attributes: ["server","model_namespace","model","version","replica","source","statistic"]
    gpuwhy.model.token_gap:
      enabled: false
      attributes: ["server","model_namespace","model","version","replica","source","statistic"]
    gpuwhy.model.tokens:
      enabled: false
      attributes: ["server","model_namespace","model","version","replica","source","kind"]
    gpuwhy.nsys.copy.pageable:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","direction"]
    gpuwhy.nsys.copy.size:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","direction"]
    gpuwhy.nsys.frequency:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","counter","span","statistic"]
    gpuwhy.nsys.kernel.time:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","kernel","verdict"]
    gpuwhy.nsys.launch.gaps:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source"]
    gpuwhy.nsys.level:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","counter","span","statistic"]
    gpuwhy.nsys.range.time:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","range"]
    gpuwhy.nsys.time:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","part"]
    gpuwhy.nsys.utilization:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","counter","span","statistic"]
    gpuwhy.nvlink.errors:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source"]
    gpuwhy.nvlink.links:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","state"]
    gpuwhy.pcie.generation:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","link"]
    gpuwhy.pcie.replays:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source"]
    gpuwhy.pcie.width:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","link"]
    gpuwhy.performance_state:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source"]
    gpuwhy.power.limit:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","limit"]
    gpuwhy.process.memory:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","process.pid","process.executable.name"]
    gpuwhy.process.utilization:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","process.pid","process.executable.name"]
    gpuwhy.processes:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source"]
    gpuwhy.recovery_action:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source"]
    gpuwhy.replay.skipped_lines:
      enabled: false
    gpuwhy.source.errors:
      enabled: false
      attributes: ["source","server"]
    gpuwhy.source.poll.duration:
      enabled: false
      attributes: ["source"]
    gpuwhy.source.released:
      enabled: false
      attributes: ["source"]
    gpuwhy.source.up:
      enabled: false
      attributes: ["source","server"]
    gpuwhy.straggler:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","metric","severity"]
    gpuwhy.triton.cache.hit.duration:
      enabled: false
    gpuwhy.triton.cache.hit.time:
      enabled: false
      attributes: ["server","model_namespace","model","version","hw.id"]
    gpuwhy.triton.cache.hits:
      enabled: false
      attributes: ["server","model_namespace","model","version","hw.id"]
    gpuwhy.triton.cache.miss.duration:
      enabled: false
    gpuwhy.triton.cache.miss.time:
      enabled: false
      attributes: ["server","model_namespace","model","version","hw.id"]
    gpuwhy.triton.cache.misses:
      enabled: false
      attributes: ["server","model_namespace","model","version","hw.id"]
    gpuwhy.triton.cpu.memory.limit:
      enabled: false
      attributes: ["server"]
    gpuwhy.triton.cpu.memory.usage:
      enabled: false
      attributes: ["server"]
    gpuwhy.triton.cpu.utilization:
      enabled: false
      attributes: ["server"]
    gpuwhy.triton.executions:
      enabled: false
      attributes: ["server","model_namespace","model","version","hw.id"]
    gpuwhy.triton.first_response.duration:
      enabled: false
    gpuwhy.triton.gpu.energy:
      enabled: false
      attributes: ["server","hw.id"]
    gpuwhy.triton.gpu.memory.limit:
      enabled: false
      attributes: ["server","hw.id"]
    gpuwhy.triton.gpu.memory.usage:
      enabled: false
      attributes: ["server","hw.id"]
    gpuwhy.triton.gpu.power:
      enabled: false
      attributes: ["server","hw.id"]
    gpuwhy.triton.gpu.power.limit:
      enabled: false
      attributes: ["server","hw.id"]
    gpuwhy.triton.gpu.utilization:
      enabled: false
      attributes: ["server","hw.id"]
    gpuwhy.triton.infer.duration:
      enabled: false
    gpuwhy.triton.infer.time:
      enabled: false
      attributes: ["server","model_namespace","model","version","hw.id"]
    gpuwhy.triton.inferences:
      enabled: false
      attributes: ["server","model_namespace","model","version","hw.id"]
    gpuwhy.triton.input.duration:
      enabled: false
    gpuwhy.triton.input.time:
      enabled: false
      attributes: ["server","model_namespace","model","version","hw.id"]
    gpuwhy.triton.load.duration:
      enabled: false
      attributes: ["server","model_namespace","model","version","hw.id"]
    gpuwhy.triton.output.duration:
      enabled: false
    gpuwhy.triton.output.time:
      enabled: false
      attributes: ["server","model_namespace","model","version","hw.id"]
    gpuwhy.triton.pinned_memory.limit:
      enabled: false
      attributes: ["server"]
    gpuwhy.triton.pinned_memory.usage:
      enabled: false
      attributes: ["server"]
    gpuwhy.triton.queue.duration:
      enabled: false
    gpuwhy.triton.queue.time:
      enabled: false
      attributes: ["server","model_namespace","model","version","hw.id"]
    gpuwhy.triton.request.duration:
      enabled: false
    gpuwhy.triton.request.time:
      enabled: false
      attributes: ["server","model_namespace","model","version","hw.id"]
    gpuwhy.triton.requests.failed:
      enabled: false
      attributes: ["server","model_namespace","model","version","hw.id","reason"]
    gpuwhy.triton.requests.pending:
      enabled: false
      attributes: ["server","model_namespace","model","version","hw.id"]
    gpuwhy.triton.requests.succeeded:
      enabled: false
      attributes: ["server","model_namespace","model","version","hw.id"]
    gpuwhy.unit.activity:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","unit"]
    gpuwhy.xid.errors:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","xid"]
    hw.energy:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","hw.type"]
    hw.errors:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","hw.type","error.type"]
    hw.fan.speed_ratio:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source"]
    hw.gpu.memory.limit:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source"]
    hw.gpu.memory.usage:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source"]
    hw.gpu.memory.utilization:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source"]
    hw.gpu.utilization:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","hw.gpu.task"]
    hw.power:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","hw.type"]
    hw.status:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","hw.type","hw.state"]
    hw.temperature:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","hw.sensor_location"]
    hw.temperature.limit:
      enabled: false
      attributes: ["gpu","hw.id","hw.name","source","hw.limit_type"]
  resource_attributes:
    host.name:
      enabled: false
    service.instance.id:
      enabled: false
    service.name:
      enabled: false
filter_set_include:
  resource_attributes:
    host.name:
      enabled: true
      metrics_include:
        - regexp: ".*"
    service.instance.id:
      enabled: true
      metrics_include:
        - regexp: ".*"
    service.name:
      enabled: true
      metrics_include:
        - regexp: ".*"
filter_set_exclude:
  resource_attributes:
    host.name:
      enabled: true
      metrics_exclude:
        - strict: "host.name-val"
    service.instance.id:
      enabled: true
      metrics_exclude:
        - strict: "service.instance.id-val"
    service.name:
      enabled: true
      metrics_exclude:
        - strict: "service.name-val"
