package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/cudatest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/nsystest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/promtest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/tritontest"
)

func startsWith(programs string) *regexp.Regexp {
	return regexp.MustCompile(`^(?:\w+=(?:'[^']*'|\S*) )*(?:bin/)?(?:` + programs + `)(?:\s|$)`)
}

// The first of these that fits a command of the manual decides. One that fits none fails the test.
var (
	// These need a GPU, root, a cluster or a container runtime; or the tests of the release and the package run them.
	passedOver = regexp.MustCompile(`(?:^|\| )(?:nvidia-smi|nsys profile|sudo|docker|helm|kubectl|sha256sum|tar|builder|pip|go test|make wheel &&) `)
	serves     = startsWith(`make run|otelcol-gpuwhy --config|gpuwhy exporter`)
	builds     = startsWith(`make`) // tried with --dry-run
	ends       = startsWith(`gpuwhy|otelcol-gpuwhy|curl|export|python3`)
)

func TestManualCommandsWork(t *testing.T) {
	eachBlock(t, []string{"sh", "console", "python", ""}, func(t *testing.T, language, code string) {
		t.Parallel()
		switch language {
		case "":
			assert.NotRegexp(t, `(?m)^(\$|gpuwhy|make) `, code, "mark the block as sh or console")
		case "python":
			script := testtools.WriteFile(t, "example.py", "from time import sleep\ntrain = evaluate = lambda: sleep(0.3)\n"+code)
			assert.Contains(t, newDesk(t).run("python3 -B "+script), "compute_bound")
		case "console": // one command, and some of the lines that it prints
			command, shown, _ := strings.Cut(strings.ReplaceAll(strings.TrimPrefix(code, "$ "), "\\\n", ""), "\n")
			printed := newDesk(t).run(command)
			if strings.Contains(command, "--prometheus") { // the fleet's figures move a little with the time of the test
				figures := regexp.MustCompile(`( [A-Z][a-z]{2} \d+)?\s+\d\d:\d\d:\d\d| *\d[\d.]*`)
				printed, shown = figures.ReplaceAllString(printed, " N"), figures.ReplaceAllString(shown, " N")
			}
			for line := range strings.Lines(shown) {
				assert.True(t, strings.Contains("\n"+printed, "\n"+line), "it does not print %q", line)
			}
		default:
			d := newDesk(t)
			for _, command := range commandsOf(t, code) {
				d.run(command)
			}
		}
	})
}

// commandsOf joins lines until the shell finds a command whole.
func commandsOf(t *testing.T, script string) (commands []string) {
	var command string
	for line := range strings.Lines(regexp.MustCompile(`(?m)(^|\s+)# .*`).ReplaceAllString(strings.ReplaceAll(script, "\\\n", ""), "")) {
		if command += line; strings.TrimSpace(command) != "" && exec.Command("sh", "-nc", command).Run() == nil {
			commands, command = append(commands, strings.TrimSpace(command)), ""
		}
	}
	require.Empty(t, strings.TrimSpace(command), "the shell cannot read this")
	return commands
}

// desk is a user's folder in a built clone, on a machine with two simulated GPUs.
type desk struct {
	t         *testing.T
	dir       string
	variables []string
	// port is that of the latest server.
	port string
}

func newDesk(t *testing.T) *desk {
	d := &desk{t: t, dir: t.TempDir()}
	for _, name := range []string{"Makefile", "otelcol-config.yaml", "builder-config.yaml", "go.mod", "go.sum", "bin", "cmd", "deploy", "internal", "receiver", "testdata", "tools"} {
		d.link(name, inRepo(t, name))
	}
	driver := twoGPUs(t)
	d.variables = append(driver.Env(),
		"LD_LIBRARY_PATH="+filepath.Dir(driver.Library)+":"+filepath.Dir(cudatest.Library(t, "devices 2\n")),
		"PATH="+d.dir+":"+filepath.Dir(inRepo(t, "bin/gpuwhy"))+":"+os.Getenv("PATH"), "HOME="+d.dir,
		"PYTHONPATH="+inRepo(t, "python"), "GPUWHY_BINARY="+inRepo(t, "bin/gpuwhy"), "GPUWHY_CONTROL_DIR="+filepath.Join(d.dir, "control"))
	return d
}

func (d *desk) link(name, target string) {
	path := filepath.Join(d.dir, name)
	require.NoError(d.t, os.MkdirAll(filepath.Dir(path), 0o700))
	if err := os.Symlink(target, path); !os.IsExist(err) {
		require.NoError(d.t, err)
	}
}

func tritonAfter(scrapes int) string {
	return tritontest.Model{Name: "m", Queue: 40, Infer: 10}.After(100 * scrapes)
}

// realFiles gives the corpus's folder for each real recording that the manual shows.
var realFiles = map[string]string{
	"resnet-no-workers.json.gz": "traces", "mlp-eager.json.gz": "traces", "mlp-graph.json.gz": "traces", "eight-ranks": "traces",
	"seqs-32.before.prom": "llm", "seqs-32.after.prom": "llm", "seqs-256.before.prom": "llm", "seqs-256.after.prom": "llm",
}

// furnish makes the user's own files that a command speaks of. All but realFiles are synthetic.
func (d *desk) furnish(command string) {
	t := d.t
	write := func(content string) string { return testtools.WriteFile(t, "file", content) }
	script := func(line string) string {
		path := write("#!/bin/sh\n" + line)
		require.NoError(t, os.Chmod(path, 0o700))
		return path
	}
	for _, word := range captured(`([\w./*-]+)`, command) {
		switch {
		case realFiles[word] != "":
			d.link(word, testtools.Corpus(t, realFiles[word], word))
		case word == "gpu.csv", word == "before.csv" && strings.Contains(command, "compare"):
			d.link(word, inRepo(t, "testdata/synthetic.csv"))
		case word == "run.csv":
			d.link(word, write("1777515796,load,1,300.05,1087,100\n1777515797,load,1,299.2,1090,100\n1777515798,load,1,300.4,1080,100\n"))
		case word == "python" || word == "torchrun":
			d.link(word, script("sleep 2"))
		case word == "--import-nvsonar":
			d.link(".nvsonar/history/day.jsonl", write(fmt.Sprintf(`{"timestamp": %d, "gpu_index": 0, "gpu_name": "Synthetic", "temperature": 60}`, time.Now().Unix())))
		case strings.HasSuffix(word, ".prom"):
			d.link(word, write(tritonAfter(1+strings.Index(command, word))))
		case strings.HasSuffix(word, ".sqlite"):
			d.link(word, nsystest.Steady(t, 98, 10, 85))
		case strings.HasSuffix(word, ".nsys-rep"):
			d.link(strings.ReplaceAll(word, "*", "a"), nsystest.Record(t, "true"))
			d.link("nsys", script("exec "+nsystest.NewStandIn(t, nsystest.Steady(t, 98, 10, 85)).Path+` "$@"`))
		}
	}
}

// confine points a command at this test's own servers and ports, and cuts long waits short.
func (d *desk) confine(command string) string {
	command = regexp.MustCompile(`\b[a-z][\w.-]*:\d+|--port \d+|\bPORT=\d+|0\.0\.0\.0|--duration \w+`).ReplaceAllStringFunc(command, func(found string) string {
		switch {
		case found == "0.0.0.0":
			return "localhost"
		case strings.HasPrefix(found, "--duration"):
			return "--duration 3s"
		case strings.HasPrefix(found, "--port"), strings.HasPrefix(found, "PORT="):
			return strings.TrimRight(found, "0123456789") + d.port
		case strings.HasSuffix(found, ":9090"):
			server := promtest.Start(d.t)
			promtest.Load(d.t, server, dcgmFleet(), dayStart(), day, 30*time.Second)
			return server
		case strings.HasSuffix(found, ":8000"): // Triton stands in for any engine
			return serve(d.t, tritonAfter)
		}
		require.True(d.t, found == "localhost:9401" && d.port != "", "%s is no server of this block", found)
		return "localhost:" + d.port
	})
	if strings.Contains(command, "gpuwhy exporter") {
		command += " --listen-address localhost --port " + d.port
	}
	return strings.Replace(command, "make run", "make --assume-old=build run", 1)
}

// run returns what a command printed. A server runs on until the test ends.
func (d *desk) run(command string) string {
	t := d.t
	switch {
	case passedOver.MatchString(command):
		t.Log("passed over:", command)
		return ""
	case serves.MatchString(command):
		d.port = freePort(t)
		// With exec, the signal at the test's end reaches the server.
		d.awaitServer(command, d.start("exec env "+command, "PORT="+d.port, "OTLP_GRPC_PORT="+freePort(t), "OTLP_HTTP_PORT="+freePort(t)))
		return ""
	case builds.MatchString(command):
		testtools.Program(t, "make")
		command += " --dry-run"
	case strings.HasPrefix(command, "curl "):
		testtools.Program(t, "curl")
	default:
		require.Regexp(t, ends, command, "no rule says how to try this command")
	}
	p := d.start(command)
	select {
	case <-p.exited:
		require.Zero(t, p.ProcessState.ExitCode(), command)
	case <-time.After(patience):
		require.Fail(t, "it does not end", command)
	}
	return p.log()
}

func (d *desk) start(command string, variables ...string) *process {
	d.furnish(command)
	return start(d.t, slices.Concat(d.variables, variables), "sh", "-ec", `cd "$0"; `+d.confine(command), d.dir)
}

// awaitServer waits until every source that the command asks for is up.
func (d *desk) awaitServer(command string, p *process) {
	(&collector{p, "localhost:" + d.port}).until(func(t *assert.CollectT, s scrape) {
		if strings.Contains(command, "gateway") { // it has no source
			return
		}
		assert.NotEmpty(t, s.series("gpuwhy_bottleneck", "source=nvml"), command)
		assert.NotContains(t, s.values("gpuwhy_source_up"), 0.0, command)
		for variable, source := range map[string]string{"REPLAY=": "replay", "SQLITE=": "nsys", "SERVERS=": "server", "TRITON=": "triton"} {
			assert.Equal(t, strings.Contains(command, variable), len(s.series("gpuwhy_source_up", "source="+source)) > 0, command)
		}
	})
}
