package smilog

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// MaxRowSteps is the most groups of steps that fit in a row.
const MaxRowSteps = 512

// jobColumns are empty but in a round's first row: the steps since the round before, and in the last round the job's end.
var jobColumns = []struct {
	name  string
	write func(*gpu.Job) string
	read  func(job *gpu.Job, text string) bool
}{
	{"steps", writeSteps, readSteps},
	{"job_end",
		func(j *gpu.Job) string { return string(j.End) },
		func(j *gpu.Job, text string) bool { j.End = gpu.JobEnd(strings.Clone(text)); return true }},
	{"job_duration_us",
		func(j *gpu.Job) string { return formatReading(float64(j.Duration.Microseconds()), j.End != "") },
		func(j *gpu.Job, text string) bool {
			micros, err := strconv.ParseUint(text, 10, 50)
			j.Duration = time.Duration(micros) * time.Microsecond
			return err == nil
		}},
	{"job_gpus",
		func(j *gpu.Job) string { return strings.Join(j.GPUs, " ") },
		func(j *gpu.Job, text string) bool { j.GPUs = strings.Fields(strings.Clone(text)); return true }},
}

func jobDetail(read func(*gpu.Job, string) bool) *recordedDetail {
	return &recordedDetail{read: func(r *row, text string) bool {
		if r.job == nil {
			r.job = &gpu.Job{}
		}
		return read(r.job, text)
	}}
}

// writeSteps gives each group as COUNT_NANOSECONDS_SAMPLES_TOKENS, and for several steps also the nanoseconds of one.
func writeSteps(j *gpu.Job) string {
	var words []string
	if j.Steps.Untimed > 0 {
		words = append(words, fmt.Sprintf("%d_0_0_0", j.Steps.Untimed))
	}
	for _, g := range j.Steps.Groups {
		word := fmt.Sprintf("%d_%d_%.12g_%.12g", g.Count, g.Time, g.Samples, g.Tokens)
		if g.Count > 1 {
			word += fmt.Sprintf("_%d", g.Picked)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func readSteps(j *gpu.Job, text string) bool {
	for word := range strings.FieldsSeq(text) {
		var numbers []float64
		for digits := range strings.SplitSeq(word, "_") {
			number, err := strconv.ParseFloat(digits, 64)
			if err != nil || math.IsNaN(number) || number < 0 || number > 1e18 {
				return false
			}
			numbers = append(numbers, number)
		}
		if len(numbers) < 4 || numbers[0] < 1 || numbers[0] > 1e12 {
			return false
		}
		numbers = append(numbers, numbers[1]/numbers[0])
		j.Steps.Add(gpu.StepGroup{
			Count: int(numbers[0]), Time: time.Duration(numbers[1]), Samples: numbers[2], Tokens: numbers[3], Picked: time.Duration(numbers[4]),
		}, gpu.MaxStepGroups)
	}
	return true
}

// addJob takes what a whole row says of the job.
func (r *reader) addJob(part *gpu.Job) {
	if part == nil {
		return
	}
	if r.job == nil {
		r.job = &gpu.Job{}
	}
	r.job.Steps.Untimed += part.Steps.Untimed
	for _, g := range part.Steps.Groups {
		r.job.Steps.Add(g, gpu.MaxStepGroups)
	}
	r.job.End, r.job.Duration, r.job.GPUs = part.End, part.Duration, part.GPUs
}

// IsRecording reports whether a file starts as a Writer's does.
func IsRecording(head []byte) bool {
	return strings.HasPrefix(string(head), strings.Join(slices.Concat(identityColumns, []string{recordedPrefix}), ","))
}
