package smilog

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRefusalsNameTheCauseAndTheRemedy(t *testing.T) {
	const header = "timestamp, utilization.gpu [%]\n"
	tooMany := "index, utilization.gpu\n"
	for i := range MaxGPUs + 1 {
		tooMany += fmt.Sprintf("%d, 5\n", i)
	}
	for name, c := range map[string]struct {
		text          string
		options       Options
		cause, remedy string
	}{
		"empty":            {text: " \n\n", cause: "the file is empty", remedy: "--query-gpu="},
		"header only":      {text: header, cause: "a header and no rows", remedy: "--query-gpu="},
		"own header only":  {text: "t,gpu_util\n", cause: "a header and no rows", remedy: "--query-gpu="},
		"cut off":          {text: header + "2026/11/23 14:5", cause: "line 2: it has 1 fields where 2", remedy: "as it was written"},
		"stamp in minutes": {text: header + "52:28.9, 5 %\n", cause: `"52:28.9" is not a time`, remedy: "as it was written"},
		"driver error":     {text: "NVIDIA-SMI has failed because it couldn't", cause: "nvidia-smi's error", remedy: "fix the driver"},
		"no header":        {text: "6.79 W, 37, 0 %\n", cause: "no header that names a reading", remedy: "--columns"},
		"JSON":             {text: `{"a": 1, "b": 2}`, cause: "neither an nvidia-smi log", remedy: "--query-gpu="},
		"late header":      {text: strings.Repeat("text\n", maxPreambleLines) + plainLog, cause: "neither an nvidia-smi log", remedy: "--query-gpu="},
		"pmon":             {text: "# gpu pid type sm mem\n0 12 C 5 5\n", cause: "lists processes", remedy: "--query-gpu="},
		"strange unit":     {text: "power.draw [hp]\n1\n", cause: `"power.draw [hp]" has a unit`, remedy: "convert it"},
		"all unread":       {text: "utilization.gpu [%]\n[N/A]\n", cause: "all N/A", remedy: "--query-gpu="},
		"endless line":     {text: strings.Repeat("x", maxLineBytes+1), cause: "line 1 is longer than 1 MiB", remedy: "--query-gpu="},
		"too many GPUs":    {text: tooMany, cause: "more than 256 GPUs", remedy: "split it"},
		"mostly incomplete": {text: plainLog + strings.Repeat("2026/11/23 14:52:30.500, 0\n", 3),
			cause: "3 of its 5 rows cannot be read", remedy: "as it was written"},
		"several models as one GPU": {text: "name, utilization.gpu\nA, 1\nB, 1\nC, 1\n",
			cause: "2 of its 3 rows cannot be matched", remedy: "--gpu-count"},
		"wrong columns": {text: "6.79 W, 37, 0 %\n", options: Options{Columns: []string{"power.draw", "utilization.gpu"}},
			cause: "3 fields where 2 columns", remedy: "--columns"},
		"columns with no reading": {text: plainLog, options: Options{Columns: []string{"a", "b"}},
			cause: "name no reading", remedy: "utilization.gpu"},
		"negative limit":    {text: plainLog, options: Options{PowerLimit: -1}, cause: "power limit", remedy: "in watts"},
		"limit of NaN":      {text: plainLog, options: Options{PowerLimit: math.NaN()}, cause: "power limit", remedy: "in watts"},
		"negative interval": {text: plainLog, options: Options{Interval: -1}, cause: "interval", remedy: "not be negative"},
		"count too high":    {text: plainLog, options: Options{GPUs: MaxGPUs + 1}, cause: "number of GPUs", remedy: "between 1 and 256"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := ReadAll(strings.NewReader(c.text), c.options)
			require.ErrorContains(t, err, c.cause)
			assert.ErrorContains(t, err, c.remedy)
		})
	}
}

func TestANameIsValidText(t *testing.T) {
	log := read(t, "\ufeffname, utilization.gpu\nTesla\xae T4, 5\nTesla\xae T4, 5\n", Options{})
	assert.Equal(t, "Tesla T4", log.Tracks[0].Device.Name)
	assert.Equal(t, 2, log.Rows)
}

func TestALongNameIsCut(t *testing.T) {
	log := read(t, "name, utilization.gpu\n"+strings.Repeat("x"+strings.Repeat("é", 500)+", 5\n", 2), Options{})
	assert.Equal(t, "x"+strings.Repeat("é", maxNameBytes/2-1), log.Tracks[0].Device.Name)
	assert.Equal(t, 2, log.Rows)
}
