package main

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// A shell's statuses.
const (
	exitNotRunnable = 126
	exitNotFound    = 127
	exitSignalBase  = 128
)

const shell = "/bin/sh"

// catchSignals keeps us alive for as long as the job, and through a closed standard error.
func catchSignals() <-chan os.Signal {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, heeded(syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGABRT, syscall.SIGALRM, syscall.SIGXCPU)...)
	return signals
}

type jobEnd struct {
	started bool
	status  exitStatus
	signal  syscall.Signal
	// interrupted marks a job that was told to end, whatever status it then chose.
	interrupted bool
	duration    time.Duration
}

func (e jobEnd) way() gpu.JobEnd {
	switch {
	case e.signal != 0 || e.interrupted:
		return gpu.Killed
	case e.status != 0:
		return gpu.Failed
	}
	return gpu.Finished
}

// runJob leaves the job in our process group, so that it has the terminal and job control as it would alone.
func runJob(argv []string, signals <-chan os.Signal) jobEnd {
	probe := startSignalProbe()
	select {
	case s := <-signals: // it came while we kept the job waiting
		return endBy(s.(syscall.Signal))
	default:
	}
	job, err := startJob(argv)
	if err != nil {
		warn("the job cannot start", err)
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			return jobEnd{status: exitNotFound}
		}
		return jobEnd{status: exitNotRunnable}
	}
	start, interrupted := time.Now(), false
	ended := make(chan error)
	go func() { ended <- job.Wait() }()
	for {
		select {
		case s := <-signals:
			interrupted = interrupted || s == syscall.SIGINT || s == syscall.SIGTERM || s == syscall.SIGHUP
			if group, _ := syscall.Getpgid(job.Process.Pid); !probe.saw(s.(syscall.Signal)) || group != syscall.Getpgrp() {
				_ = job.Process.Signal(s) // it may just have ended
			}
		case <-ended:
			state := job.ProcessState.Sys().(syscall.WaitStatus)
			end := jobEnd{status: exitStatus(state.ExitStatus())}
			if state.Signaled() {
				end = endBy(state.Signal())
			}
			end.started, end.interrupted, end.duration = true, interrupted, time.Since(start)
			return end
		}
	}
}

func endBy(s syscall.Signal) jobEnd { return jobEnd{status: exitStatus(exitSignalBase + s), signal: s} }

func startJob(argv []string) (*exec.Cmd, error) {
	job := exec.Command(argv[0], argv[1:]...)
	if errors.Is(job.Err, exec.ErrDot) { // the user's PATH says so
		job.Err = nil
	}
	job.Stdin, job.Stdout, job.Stderr = os.Stdin, os.Stdout, os.Stderr
	err := job.Start()
	if errors.Is(err, syscall.ENOEXEC) && job.Path != shell { // a script with no #! line, as a shell or env takes it
		return startJob(append([]string{shell, "--", job.Path}, argv[1:]...))
	}
	return job, err
}

// pass ends us as the job ended. A shell leaves a loop only if its command died of the interrupt.
func (e jobEnd) pass() error {
	switch e.signal {
	case syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL: // the others would make Go dump its stacks
		signal.Reset(e.signal)
		_ = syscall.Kill(os.Getpid(), e.signal) // if it is ignored, the status says the same
		time.Sleep(time.Second)
	}
	return e.status
}
