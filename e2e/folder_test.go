package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	atWork   = "99, 40, 61000, 580, 1980"
	spinning = "100, 0, 61000, 125, 1980"
)

// logsOfNodes writes five minutes of four nodes with two GPUs each. After the first minute, later gives the readings.
func logsOfNodes(t *testing.T, later func(node, index int) string) (folder string) {
	folder = t.TempDir()
	for _, node := range []int{0, 2, 9, 10} {
		log := "timestamp, index, name, utilization.gpu, utilization.memory, memory.used, power.draw, clocks.sm, power.limit\n"
		for row := range 600 {
			at, readings := time.Date(2025, time.March, 20, 10, 0, row/2, node*9e7, time.UTC), atWork
			if row >= 120 {
				readings = later(node, row%2)
			}
			log += fmt.Sprintf("%s, %d, NVIDIA H100 80GB HBM3, %s, 700\n", at.Format("2006/01/02 15:04:05.000"), row%2, readings)
		}
		require.NoError(t, os.WriteFile(filepath.Join(folder, fmt.Sprint("node", node, ".csv")), []byte(log), 0o600))
	}
	return folder
}

func TestAStragglerIsFoundAmongTheLogsOfNodes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ odd, others string }{
		"slowed":  {"99, 28, 61000, 400, 1400", "100, 28, 61000, 450, 1980"},
		"stopped": {"0, 0, 61000, 115, 1980", spinning},
	} {
		folder := logsOfNodes(t, func(node, index int) string {
			if node == 9 && index == 1 {
				return c.odd
			}
			return c.others
		})
		r := gpuwhy(t, nil, "report", "--fail-on", "straggler", "--html", filepath.Join(t.TempDir(), "page.html"), folder)
		assert.Equal(t, 3, r.exit, name)
		assert.Equal(t, "Failed: "+folder+"/node9.csv: GPU 1: straggler\n", r.stderr)
		assert.Contains(t, r.stdout, "Straggler   GPU 1 in node9.csv\n")
		assert.Regexp(t, `(?s)/node0.csv: .*Compared for stragglers.*Look at GPU 1 on node9.csv first.*/node9.csv: `, r.stdout)
		assert.NotContains(t, r.stdout, "/node10.csv: ", "it repeats node0.csv")
	}
}

func TestUnrelatedJobsAreJudgedAsIfAlone(t *testing.T) {
	t.Parallel()
	// The busy shares of the last two add up to one, which in one log would read as taking turns.
	jobs := map[int]string{0: atWork, 2: "99, 80, 30000, 400, 1400", 9: "25, 10, 12000, 200, 1980", 10: "25, 5, 4000, 150, 1980"}
	folder := logsOfNodes(t, func(node, _ int) string { return jobs[node] })
	together := gpuwhy(t, nil, "report", "--csv", "--fail-on", "straggler", folder)
	assert.Zero(t, together.exit, together.stderr)
	var alone string
	for _, node := range []string{"node0", "node2", "node9", "node10"} {
		_, rows, _ := strings.Cut(gpuwhy(t, nil, "report", "--csv", filepath.Join(folder, node+".csv")).stdout, "\n")
		alone += strings.TrimSuffix(rows, "\n")
	}
	_, rows, _ := strings.Cut(together.stdout, "\n")
	assert.Equal(t, alone+"\n", rows)
}

func TestAFolderMayHoldOtherFiles(t *testing.T) {
	t.Parallel()
	folder := logsOfNodes(t, func(int, int) string { return atWork })
	write := func(name, content string) {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600))
	}
	write("notes/README", "Dear diary\n")
	write(".git/config", "hidden\n")
	r := gpuwhy(t, nil, "report", folder)
	assert.Zero(t, r.exit)
	assert.Regexp(t, `^Skipped: \S+/notes/README: [^\n]+\n$`, r.stderr)
	assert.Contains(t, r.stdout, "4 files, 8 GPUs")
	assert.Equal(t, 1, gpuwhy(t, nil, "report", filepath.Join(folder, "notes")).exit)

	write("node11.csv.gz", "\x1f\x8b\x08")
	r = gpuwhy(t, nil, "report", folder)
	assert.Equal(t, 1, r.exit)
	assert.Regexp(t, `Error: \S+node11.csv.gz: its gzip data is cut off`, r.stderr)
	assert.Contains(t, r.stdout, "4 files, 8 GPUs")
}
