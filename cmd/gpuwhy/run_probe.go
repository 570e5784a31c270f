package main

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

// A signalProbe is a process beside the job that tells whether it also got a signal. The keyboard,
// timeout, Slurm and systemd signal every process, and a second copy from us would cut short the
// job's clean-up or checkpoint. A signal does not say to whom else it went.
type signalProbe struct {
	questions io.WriteCloser
	answers   *os.File
}

const (
	// The manual gives this as the name that ps shows.
	probeCommand = "witness"
	// A scheduler signals one process after another.
	probeGrace = 100 * time.Millisecond
	// An answer, or a signal, that is older than this does not count.
	probeTimeout = 2 * time.Second
)

func init() {
	commands = append(commands, func() *cobra.Command {
		return &cobra.Command{
			Use: probeCommand, Hidden: true, Args: cobra.NoArgs,
			RunE: func(*cobra.Command, []string) error { return serveProbe() },
		}
	})
}

// startSignalProbe returns nil if the process cannot be started.
func startSignalProbe() *signalProbe {
	answers, theirs, err := os.Pipe()
	if err != nil {
		return nil
	}
	defer theirs.Close()
	process := exec.Command("/proc/self/exe", probeCommand)
	process.Args[0], process.Stdout = "signal", theirs // pkill -f gpuwhy must not look like a signal to every process
	questions, err := process.StdinPipe()
	if errors.Join(err, process.Start()) != nil {
		return nil
	}
	p := &signalProbe{questions, answers}
	p.answer() // wait until it listens
	return p
}

// saw is false if the probe fails: a signal is better doubled than lost.
func (p *signalProbe) saw(s syscall.Signal) bool {
	if p == nil {
		return false
	}
	_, err := p.questions.Write([]byte{byte(s)})
	return err == nil && p.answer()
}

func (p *signalProbe) answer() bool {
	var yes [1]byte
	_ = p.answers.SetReadDeadline(time.Now().Add(probeTimeout)) // cannot fail on a pipe
	if _, err := p.answers.Read(yes[:]); err != nil {
		_ = p.questions.Close() // a late answer would be mistaken for the next one
	}
	return yes[0] == 1
}

// serveProbe runs in the probe's process, until its input ends.
func serveProbe() error {
	signals, arrivals := catchSignals(), map[os.Signal]time.Time{}
	questions := make(chan syscall.Signal)
	go func() {
		defer close(questions)
		for number := make([]byte, 1); ; questions <- syscall.Signal(number[0]) {
			if _, err := os.Stdin.Read(number); err != nil {
				return
			}
		}
	}()
	var asked syscall.Signal
	for due := time.After(0); ; {
		select {
		case s := <-signals:
			arrivals[s] = time.Now()
		case s, open := <-questions:
			if !open {
				return nil
			}
			asked, due = s, time.After(probeGrace)
		case <-due:
			answer := []byte{0}
			if time.Since(arrivals[asked]) < probeTimeout {
				answer[0] = 1
			}
			delete(arrivals, asked)
			if _, err := os.Stdout.Write(answer); err != nil {
				return err
			}
		}
	}
}
