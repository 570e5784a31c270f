package e2e

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/nsystest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

// listening returns the addresses of the process's own TCP listeners and unconnected UDP sockets.
func (p *process) listening() (addresses []netip.AddrPort) {
	p.tb.Helper()
	proc := fmt.Sprint("/proc/", p.Process.Pid)
	descriptors, err := filepath.Glob(proc + "/fd/*")
	require.NoError(p.tb, err)
	require.NotEmpty(p.tb, descriptors)
	own := map[string]bool{}
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor) // it may have been closed
		own[target] = true
	}
	for table, state := range map[string]string{"tcp": "0A", "tcp6": "0A", "udp": "07", "udp6": "07"} {
		text, _ := os.ReadFile(proc + "/net/" + table) // absent without IPv6
		for line := range strings.Lines(string(text)) {
			if fields := strings.Fields(line); fields[3] == state && own["socket:["+fields[9]+"]"] {
				addresses = append(addresses, kernelAddress(p.tb, fields[1]))
			}
		}
	}
	return addresses
}

// kernelAddress reads 0100007F:24B9, whose words are in the machine's byte order.
func kernelAddress(tb testing.TB, text string) netip.AddrPort {
	host, port, _ := strings.Cut(text, ":")
	raw, err := hex.DecodeString(host)
	require.NoError(tb, err)
	for word := range slices.Chunk(raw, 4) {
		binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
	}
	address, _ := netip.AddrFromSlice(raw)
	number, err := strconv.ParseUint(port, 16, 16)
	require.NoError(tb, err)
	return netip.AddrPortFrom(address.Unmap(), uint16(number))
}

func TestEveryShippedConfigListensOnlyOnLoopback(t *testing.T) {
	t.Parallel()
	configs, err := filepath.Glob(filepath.Join(inRepo(t, "deploy"), "*.yaml"))
	require.NoError(t, err)
	require.NotEmpty(t, configs)
	driver := standin.New(t, standin.Scenario(t, "t4"))
	for _, config := range append(configs, inRepo(t, "otelcol-config.yaml")) {
		for name, address := range map[string][]string{"unset": nil, "empty": {"LISTEN_ADDRESS="}} {
			t.Run(filepath.Base(config)+" "+name, func(t *testing.T) {
				variables, ports, args := append(driver.Env(), address...), []string{}, []string{"--config", config}
				for _, variable := range []string{"PORT", "OTLP_GRPC_PORT", "OTLP_HTTP_PORT"} {
					if port := freePort(t); strings.Contains(contentOf(t, config), "env:"+variable) {
						variables, ports = append(variables, variable+"="+port), append(ports, port)
					}
				}
				variables = append(variables, "OTLP_ENDPOINT=http://"+serve(t, func(int) string { return "" }))
				if strings.Contains(contentOf(t, config), "nvidia_gpu:") {
					args = append(args, "--config", "yaml:"+quick)
				}
				p := start(t, variables, inRepo(t, "bin/otelcol-gpuwhy"), args...)
				p.awaitLog("Everything is ready")
				var found []string
				for _, socket := range p.listening() {
					assert.True(t, socket.Addr().IsLoopback(), socket)
					found = append(found, fmt.Sprint(socket.Port()))
				}
				assert.ElementsMatch(t, ports, found)
			})
		}
	}
}

func TestACommandThatWatchesListensNowhere(t *testing.T) {
	t.Parallel()
	p := start(t, standin.New(t, standin.Scenario(t, "t4")).Env(), inRepo(t, "bin/gpuwhy"), "record", "--kernel-log=", "-")
	p.awaitLog("Tesla T4")
	assert.Empty(t, p.listening())
}

const secret = "hunter2-of-another-process"

// outputsOf runs report in each format.
func outputsOf(t *testing.T, variables []string, args ...string) map[string]string {
	t.Helper()
	outputs, page := map[string]string{}, filepath.Join(t.TempDir(), "page.html")
	for _, format := range []string{"--html=" + page, "--json", "--csv", "--plain"} {
		r := gpuwhy(t, variables, append([]string{"report", format}, args...)...)
		require.Zero(t, r.exit, r.stderr)
		outputs[format] = r.stdout + r.stderr
	}
	outputs["page"] = contentOf(t, page)
	return outputs
}

// collectorsOutputs has every table of names on, and prints each metric and log record with its resource.
func collectorsOutputs(t *testing.T, variables []string, history string, until func(*collector)) map[string]string {
	t.Helper()
	c := startCollector(t, variables, withHistory(history, "1s"), `{receivers: {nvidia_gpu: {names: [gpuwhy, nsys_exporter, nvsonar, dcgm, triton]}},
		exporters: {debug: {verbosity: detailed}}, service: {telemetry: {logs: {level: debug, sampling: {enabled: false}}},
		pipelines: {metrics: {exporters: [prometheus, debug]}, logs: {receivers: [nvidia_gpu], exporters: [debug]}}}}`)
	until(c)
	c.awaitLog("LogRecord #")
	page, err := get("http://" + c.address + "/metrics")
	require.NoError(t, err)
	c.stop()
	return map[string]string{"metrics": page, "log": c.log()}
}

func assertNoSecret(t *testing.T, outputs map[string]string) {
	t.Helper()
	for name, text := range outputs {
		assert.NotEmpty(t, text, name)
		assert.False(t, strings.Contains(text, secret[:7]), "%s holds the secret", name)
	}
}

func TestAProcesssCommandLineAndEnvironmentGoNowhere(t *testing.T) {
	t.Parallel()
	// Its argv[0] holds the secret too, as where a program sets its title.
	job := start(t, []string{"TOKEN=" + secret}, testtools.Program(t, "bash"), "-c", "exec -a "+secret+" bash -c 'echo up; while sleep 0.2; do :; done' --token="+secret)
	job.awaitLog("up")
	for _, file := range []string{"cmdline", "environ"} {
		require.Contains(t, contentOf(t, fmt.Sprintf("/proc/%d/%s", job.Process.Pid, file)), secret)
	}
	driver := standin.New(t, standin.Scenario(t, "h100")+fmt.Sprintf("process %d 9000 90\n", job.Process.Pid))
	folder := t.TempDir()
	history := filepath.Join(folder, "history.sqlite")
	variables := append(driver.Env(), "GPUWHY_HISTORY="+history)

	outputs := outputsOf(t, variables, "--duration=1s", "--kernel-log=")
	require.Contains(t, outputs["--json"], `"name": "bash"`)
	for _, args := range [][]string{
		{"record", "--kernel-log=", "--duration=1s", "-"}, {"run", "--kernel-log=", "true", secret}, {"run", "--kernel-log=", "--json", "true", secret},
		doctorArgs(t), {"history", "--json"},
	} {
		r := gpuwhy(t, variables, args...)
		require.Zero(t, r.exit, r.stderr)
		outputs[fmt.Sprint(args)] = r.stdout + r.stderr
	}
	var err error
	outputs["exporter"], err = get("http://" + startExporter(t, driver).address + "/metrics")
	require.NoError(t, err)
	assertNoSecret(t, outputs)

	outputs = collectorsOutputs(t, driver.Env(), history, func(c *collector) { c.await(1, "gpuwhy_bottleneck", "verdict=compute_bound") })
	require.Contains(t, outputs["metrics"], `="bash"`)
	files, err := filepath.Glob(filepath.Join(folder, "*"))
	require.NoError(t, err)
	for _, file := range files {
		outputs["history"] += contentOf(t, file)
	}
	require.Contains(t, outputs["history"], "H100")
	assertNoSecret(t, outputs)
}

func TestWhatNsysStoresOfAProcessGoesNowhere(t *testing.T) {
	t.Parallel()
	check := func(t *testing.T, path string) {
		require.True(t, strings.Contains(contentOf(t, path), secret), "the report holds the secret")
		outputs := outputsOf(t, nil, path)
		for _, format := range []string{"--json", "--json=false"} {
			r := gpuwhy(t, nil, "compare", format, path, path)
			require.Zero(t, r.exit, r.stderr)
			outputs["compare "+format] = r.stdout + r.stderr
		}
		assertNoSecret(t, outputs)
		assertNoSecret(t, collectorsOutputs(t, []string{"SQLITE=" + path}, filepath.Join(t.TempDir(), "history.sqlite"), func(c *collector) { c.await(98, "sms_active") }))
	}
	t.Run("synthetic", func(t *testing.T) {
		step := nsystest.Repeat{Took: time.Millisecond, Period: time.Millisecond, Count: 100}
		check(t, nsystest.New(t, 1).Counters(0, 0, time.Millisecond, 100, nsystest.Work("98", "10", "85")...).Kernels("k", 500, step).Ranges("step", step).
			Exec("CREATE TABLE TARGET_INFO_SYSTEM_ENV (name, value); CREATE TABLE META_DATA_CAPTURE (name, value)").
			Exec("INSERT INTO TARGET_INFO_SYSTEM_ENV VALUES ('DeviceEnvironment', ?)", "TOKEN="+secret).
			Exec("INSERT INTO META_DATA_CAPTURE VALUES ('PROCESS_0:ARGUMENT_0', ?)", secret).Exec("INSERT INTO StringIds (value) VALUES (?)", secret).Done())
	})
	t.Run("recorded by nsys", func(t *testing.T) {
		tool := nsystest.NewStandIn(t, nsystest.Steady(t, 98, 10, 85))
		var folder string
		assertNoSecret(t, collectorsOutputs(t, []string{onPath(tool), "TOKEN=" + secret, "COMMAND=sh -c 'echo $TOKEN; exit 1' " + secret},
			filepath.Join(t.TempDir(), "history.sqlite"), func(c *collector) { c.await(98, "sms_active"); folder = c.Dir }))
		for _, name := range []string{"report.nsys-rep", "report.sqlite"} {
			info, err := os.Stat(filepath.Join(folder, name))
			require.NoError(t, err)
			assert.Zero(t, info.Mode().Perm()&0o077, name)
		}
		full := filepath.Join(t.TempDir(), "full.sqlite")
		succeed(t, folder, []string{onPath(tool)}, tool.Path, "export", "--type=sqlite", "-o", full, "report.nsys-rep")
		check(t, full)
	})
}
