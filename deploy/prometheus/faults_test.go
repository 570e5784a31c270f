package prometheus

import (
	"fmt"
	"slices"
	"testing"
)

// fired wants exactly these alerts up to a minute, each firing for so many minutes.
func fired(by string, until int, want map[string]int) []check {
	const alerts = `ALERTS{alertstate="firing"}`
	at := fmt.Sprint(until, "m")
	ever := check{fmt.Sprintf("count by (alertname, %s) (count_over_time(%s[2d]))", by, alerts), at, []sample{}}
	var checks []check
	for labels, lasts := range want {
		ever.Want = append(ever.Want, sample{"{" + labels + "}", 1})
		checks = append(checks, check{fmt.Sprintf(`sum(count_over_time(ALERTS{alertstate="firing", %s}[2d]))`, labels), at, []sample{{"{}", float64(lasts)}}})
	}
	return append(checks, ever)
}

func TestOneFaultPagesOnceUntilItsGPUIsSound(t *testing.T) {
	t.Parallel()
	const card = `source="nvml", instance="a", gpu="0", hw_id="GPU-0"`
	owner := podsOf(1)(0)
	xid := func(severity, values string) series {
		return series{fmt.Sprintf(`gpuwhy_finding{finding="xid", severity=%q, %s}`, severity, card), values}
	}
	health := func(values string) series { return series{"gpuwhy_health_score{" + card + "}", values} }
	costs := func(finding, values string) series {
		return series{fmt.Sprintf(`gpuwhy_health_deduction{finding=%q, %s}`, finding, card), values}
	}
	up := func(values string) series { return series{`gpuwhy_source_up{source="nvml", instance="a"}`, values} }
	const byXID, toOwner = `alertname="GpuwhyXID", fault="xid", `, `namespace="ml", workload="Pod/p0"`
	// Each fault comes at minute 10.
	for name, c := range map[string]struct {
		input [][]series
		want  map[string]int
	}{
		"a GPU falls off the bus, its pod leaves, and it is mended": {[][]series{gpus(0, 0, owner, working(12)),
			{xid("critical", "_x10 1x9"), health("100x9 0x39 100x9"), costs("unreadable", "_x10 100x39")}}, map[string]int{byXID + toOwner: 40}},
		"its node goes down with it": {[][]series{gpus(0, 0, owner, working(12)),
			{xid("critical", "_x10 1x4"), health("100x9 0x4"), up("1x14")}}, map[string]int{byXID + toOwner: 50}},
		"its driver does not come back": {[][]series{{xid("critical", "_x10 1x4"), health("100x9 0x4"), up("1x14 0x44")}},
			map[string]int{byXID + `namespace="gpuwhy", workload="none"`: 50}},
		"its job hangs on it": {[][]series{gpus(0, 0, owner, working(10), state{50, "unknown", 0, 0}), gpus(1, 7, owner, working(10), spinning(50)),
			{xid("critical", "_x10 1x9"), health("100x9 0x49")}}, map[string]int{byXID + toOwner: 50}},
		"an XID follows another fault": {[][]series{gpus(0, 0, owner, working(60)),
			{xid("critical", "_x30 1x9"), health("100x9 40x49"), costs("ecc_uncorrected", "_x10 60x49"), costs("unreadable", "_x30 100x29")}},
			map[string]int{`alertname="GpuwhyGPUUnhealthy", fault="ecc_uncorrected", ` + toOwner: 43}},
		"a fault that passes":      {input: [][]series{{health("100x9 0x3 100x45")}}},
		"a contained memory error": {input: [][]series{{xid("warning", "_x10 1x9"), health("100x9 55x9 80x39")}}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			promtoolCase{"1m", slices.Concat(c.input...), fired("fault, namespace, workload", 59, c.want)}.run(t)
		})
	}
}

func TestANodeThatFallsSilentAlertsWithNoUpSeries(t *testing.T) {
	t.Parallel()
	up := func(node, values string) series {
		return series{fmt.Sprintf(`gpuwhy_source_up{source="nvml", instance=%q}`, node), values}
	}
	input := []series{
		up("sound", "1x59"), up("silent", "1x9"), up("restarts", "1x9 _x10 1x39"), up("back", "1x9 _x30 1x19"), up("scaled-down", "1x9"), up("not-ready", "1x9"),
		up("released", "1x9"), {`gpuwhy_source_released{source="nvml", instance="released"}`, "_x10 1x49"},
		{`kube_node_info{node="scaled-down"}`, "1x14"}, {`kube_node_info{node="not-ready"}`, "1x59"},
	}
	const silent = `alertname="GpuwhyNodeSilent", namespace="gpuwhy", instance=`
	promtoolCase{"1m", input, fired("namespace, instance", 59, map[string]int{silent + `"silent"`: 33, silent + `"not-ready"`: 33, silent + `"back"`: 13})}.run(t)
}

func TestAGPUThatIsHeldIdleForHoursAlerts(t *testing.T) {
	t.Parallel()
	pod := podsOf(1)
	input := slices.Concat(gpus(0, 0, pod(0), resting(240)), gpus(1, 1, `job="gpuwhy"`, resting(240)), gpus(2, 2, pod(2), resting(120), working(5), resting(115)))
	promtoolCase{"1m", input, fired("namespace, workload, gpu", 239, map[string]int{`alertname="GpuwhyGPUHeldIdle", namespace="ml", workload="Pod/p0", gpu="0"`: 60})}.run(t)
}
