"""The results. A reading that the GPU lacks is None, never zero."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any


@dataclass
class GPUSummary:
    """One GPU over the whole session. Shares are percentages of its time."""

    gpu_index: int
    gpu_name: str
    duration_seconds: float
    total_samples: int
    idle_pct: float
    throttled_pct: float
    data_starved_pct: float
    peak_temperature: float | None
    peak_gpu_utilization: int | None
    peak_memory_used_pct: float | None
    peak_power_usage: float | None
    avg_gpu_utilization: float | None
    avg_memory_utilization: float | None
    avg_temperature: float | None
    dominant_bottleneck: str
    dominant_bottleneck_pct: float
    patterns: list[str]
    recommendations: list[str]
    uuid: str = ""
    confidence: float | None = None
    detail: str = ""
    health_score: int | None = None
    energy_joules: float | None = None
    seconds_by_verdict: dict[str, float] = field(default_factory=dict)
    seconds_by_use: dict[str, float] = field(default_factory=dict)
    cause: str | None = None


@dataclass
class PhaseVerdict:
    """One GPU in one phase."""

    gpu_index: int
    uuid: str
    bottleneck: str
    confidence: float
    detail: str
    recommendations: list[str]
    seconds_by_use: dict[str, float] = field(default_factory=dict)
    cause: str | None = None


@dataclass
class PhaseSummary:
    """All the time that was spent under one name."""

    name: str
    entries: int
    duration_seconds: float
    gpus: list[PhaseVerdict]


@dataclass
class StepSummary:
    """The steps of one process. Times and rates leave out the warm-up."""

    count: int
    warmup_count: int
    mean_ms: float | None
    median_ms: float | None
    stddev_ms: float | None
    p95_ms: float | None
    steps_per_second: float | None
    samples_per_second: float | None
    tokens_per_second: float | None


@dataclass
class SessionResult:
    """What stop() returns. `report` is all that `gpuwhy run --json` would write."""

    duration_seconds: float
    gpu_summaries: list[GPUSummary]
    outlier_warnings: list[str]
    phases: dict[str, PhaseSummary] = field(default_factory=dict)
    energy_joules: float | None = None
    report: dict[str, Any] = field(default_factory=dict, repr=False)
    text: str = field(default="", repr=False)
    steps: StepSummary | None = None

    def metrics(self, prefix: str = "gpuwhy/") -> dict[str, float]:
        """The numbers as a flat dict, for an experiment tracker. What was not read is left out."""
        found: dict[str, Any] = {"duration_seconds": self.duration_seconds, "energy_joules": self.energy_joules}
        if self.steps:
            found |= {f"steps/{name}": value for name, value in asdict(self.steps).items()}
        for gpu, report in zip(self.gpu_summaries, self.report.get("gpus", ()), strict=False):
            instance = report["gpu"].get("mig_instance")
            label = f"gpu{gpu.gpu_index}" + (f"_mig{instance.replace('/', '_')}" if instance else "")
            found |= {f"{label}/{name}": value for name, value in asdict(gpu).items() if name != "gpu_index"}
            found |= {f"{label}/{use}_seconds": seconds for use, seconds in gpu.seconds_by_use.items()}
        return {prefix + name: value for name, value in found.items() if isinstance(value, int | float)}


def read_result(reply: dict[str, Any]) -> SessionResult:
    report = reply["report"]
    return SessionResult(
        duration_seconds=report["duration_seconds"],
        gpu_summaries=[_read_gpu(gpu) for gpu in report["gpus"]],
        outlier_warnings=[
            f"GPU {gpu['gpu']['index']} {outlier['metric']}: {outlier['detail']}"
            for gpu in report["gpus"]
            for outlier in gpu["outliers"]
        ],
        phases={phase["name"]: _read_phase(phase) for phase in report["named_phases"]},
        energy_joules=report["energy_joules"],
        report=report,
        text=reply["text"],
        steps=report["steps"] and StepSummary(*(report["steps"][each.name] for each in fields(StepSummary))),
    )


def _read_gpu(gpu: dict[str, Any]) -> GPUSummary:
    usage, analysis = gpu["usage"], gpu["analysis"]
    seconds: dict[str, float] = usage["seconds_by_verdict"]

    def share(*verdicts: str) -> float:
        return 100 * sum(seconds.get(verdict, 0) for verdict in verdicts) / (sum(seconds.values()) or 1)

    return GPUSummary(
        gpu_index=gpu["gpu"]["index"],
        gpu_name=gpu["gpu"]["name"],
        duration_seconds=gpu["source"]["duration_seconds"],
        total_samples=usage["samples"],
        idle_pct=share("idle"),
        throttled_pct=share("thermal_throttled", "power_limited", "clock_limited"),
        data_starved_pct=share("data_starved"),
        peak_temperature=usage["peak_temperature_c"],
        peak_gpu_utilization=usage["peak_gpu_utilization"] and round(usage["peak_gpu_utilization"]),
        peak_memory_used_pct=usage["peak_memory_used_pct"],
        peak_power_usage=usage["peak_power_w"],
        avg_gpu_utilization=usage["mean_gpu_utilization"],
        avg_memory_utilization=usage["mean_memory_utilization"],
        avg_temperature=usage["mean_temperature_c"],
        dominant_bottleneck=analysis["bottleneck"],
        dominant_bottleneck_pct=share(analysis["bottleneck"]),
        patterns=[f"[{finding['severity']}] {finding['detail']}" for finding in gpu["faults"] + gpu["patterns"]],
        recommendations=_urgent(gpu["recommendations"]),
        uuid=gpu["gpu"]["uuid"],
        confidence=analysis["confidence"],
        detail=analysis["detail"],
        health_score=gpu["health"] and gpu["health"]["score"],
        energy_joules=usage["energy_joules"],
        seconds_by_verdict=seconds,
        seconds_by_use=analysis["time"],
        cause=analysis["cause"],
    )


def _read_phase(phase: dict[str, Any]) -> PhaseSummary:
    verdicts = [
        PhaseVerdict(
            gpu_index=gpu["index"],
            uuid=gpu["uuid"],
            bottleneck=gpu["analysis"]["bottleneck"],
            confidence=gpu["analysis"]["confidence"],
            detail=gpu["analysis"]["detail"],
            recommendations=_urgent(gpu["recommendations"]),
            seconds_by_use=gpu["analysis"]["time"],
            cause=gpu["analysis"]["cause"],
        )
        for gpu in phase["gpus"]
    ]
    return PhaseSummary(phase["name"], phase["entries"], phase["duration_seconds"], verdicts)


def _urgent(recommendations: list[dict[str, Any]]) -> list[str]:
    return [f"[P{each['priority']}] {each['title']}" for each in recommendations if each["priority"] <= 2]
