package owner

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// allocated gives the jobs of GPU-a, GPU-b and its two instances.
func allocated(t *testing.T, folder string) (got [4]string) {
	t.Helper()
	round := []gpu.Observation{
		{Device: gpu.Device{UUID: "GPU-a"}},
		{Device: gpu.Device{Index: 1, UUID: "GPU-b", Partitioned: true}},
		{Device: gpu.Device{Index: 1, UUID: "MIG-x", Parent: "GPU-b", Instance: "1/0"}},
		{Device: gpu.Device{Index: 1, UUID: "MIG-y", Parent: "GPU-b", Instance: "2/0"}},
	}
	tracker := NewTracker(t.TempDir(), true)
	tracker.JobDir = folder
	tracker.Assign(round, nil)
	require.NoError(t, tracker.JobDirErr)
	for i, o := range round {
		for _, job := range o.Owners {
			got[i] += job.SlurmJob + "/" + job.SlurmUser + "/" + job.SlurmAccount + ";"
		}
	}
	return got
}

func TestJobFilesNameEachGPUsJobs(t *testing.T) {
	type files = map[string]string
	for name, c := range map[string]struct {
		files files
		want  [4]string
	}{
		"dcgm-exporter's":       {files{"0": "7\n8"}, [4]string{"7//;8//;"}},
		"a user and an account": {files{"GPU-a": "# jobs\n\n7 ann physics more\r\n", "0": "7\n"}, [4]string{"7/ann/physics;"}},
		"instances":             {files{"1.2": "7 ann\n", "MIG-x": "8\n", "1": "9\n"}, [4]string{2: "8//;", 3: "7/ann/;"}},
		"a card that was split": {files{"1": "9\n", "1.1": ""}, [4]string{2: "9//;", 3: "9//;"}},
		"another GPU's":         {files{"10": "7\n", "0.1": "8\n"}, [4]string{}},
		"a word that is no id":  {files{"0": strings.Repeat("7", 200) + "\n8\n"}, [4]string{"8//;"}},
		"a line that is cut":    {files{"0": "7" + strings.Repeat("\n", maxJobFileBytes-3) + "4711\n"}, [4]string{"7//;"}},
	} {
		assert.Equal(t, c.want, allocated(t, procWith(t, c.files)), name)
	}
	folder := t.TempDir()
	require.NoError(t, syscall.Mkfifo(filepath.Join(folder, "0"), 0o600))
	assert.Zero(t, allocated(t, folder), "a pipe is not opened")
}

func TestAnAllocationComesBeforeTheCgroup(t *testing.T) {
	tracker := NewTracker(procWith(t, map[string]string{"5/cgroup": "0::/slurmstepd.scope/s0123456789ABC\n"}), true)
	assign := func(folder string) gpu.Observation {
		round := []gpu.Observation{{Device: gpu.Device{UUID: "GPU-a"}, Processes: []gpu.Process{{PID: 5}}}}
		tracker.JobDir = folder
		tracker.Assign(round, Allocations{"GPU-a": {{Pod: "slurmd"}}})
		return round[0]
	}
	o, job := assign(procWith(t, map[string]string{"0": "7 ann physics\n"})), gpu.Owner{Pod: "slurmd", SlurmJob: "7", SlurmUser: "ann", SlurmAccount: "physics"}
	assert.Equal(t, []gpu.Owner{job}, o.Owners)
	assert.Equal(t, job, o.Processes[0].Owner)

	assert.Equal(t, []gpu.Owner{{Pod: "slurmd", SlurmJob: "s0123456789ABC"}}, assign(filepath.Join(t.TempDir(), "missing")).Owners)
	assert.ErrorIs(t, tracker.JobDirErr, os.ErrNotExist)
}

func TestTheManualsPrologAndEpilogKeepTheFiles(t *testing.T) {
	manual, err := os.ReadFile("../../docs/deploying.md")
	require.NoError(t, err)
	scripts := regexp.MustCompile("(?s)#!/bin/sh\n[^`]*").FindAllString(string(manual), -1)
	require.Len(t, scripts, 2)
	folder := filepath.Join(t.TempDir(), "jobs")
	run := func(script, job, gpus string) {
		shell := exec.Command("sh", "-c", strings.ReplaceAll(script, "/run/gpuwhy-jobs", folder))
		shell.Env = append(os.Environ(), "SLURM_JOB_ID="+job, "SLURM_JOB_USER=ann", "SLURM_JOB_ACCOUNT=physics", "CUDA_VISIBLE_DEVICES="+gpus)
		output, err := shell.CombinedOutput()
		require.NoError(t, err)
		require.Empty(t, string(output))
	}
	prolog, epilog := scripts[0], scripts[1]
	run(prolog, "7", "0,MIG-y")
	run(prolog, "71", "0")
	run(prolog, "8", "")
	assert.Equal(t, [4]string{0: "7/ann/physics;71/ann/physics;", 3: "7/ann/physics;"}, allocated(t, folder))
	run(epilog, "7", "")
	assert.Equal(t, [4]string{"71/ann/physics;"}, allocated(t, folder))
}
