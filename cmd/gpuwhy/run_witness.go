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

// A witness is a process beside the job that tells whether it, too, got a signal. The keyboard,
// timeout, Slurm and systemd signal every process, and a second copy from us would cut short the
// job's clean-up or checkpoint. A signal does not say to whom else it went.
type witness struct {
	questions io.WriteCloser
	answers   *os.File
}

const (
	// A scheduler signals one process after another.
	witnessGrace = 100 * time.Millisecond
	// An answer, or a signal, that is older than this does not count.
	witnessPatience = 2 * time.Second
)

func init() {
	commands = append(commands, func() *cobra.Command {
		return &cobra.Command{Use: "witness", Hidden: true, Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error { return testify() }}
	})
}

// startWitness returns nil if there can be none.
func startWitness() *witness {
	answers, theirs, err := os.Pipe()
	if err != nil {
		return nil
	}
	defer theirs.Close()
	process := exec.Command("/proc/self/exe", "witness")
	process.Args[0], process.Stdout = "signal", theirs // pkill -f gpuwhy must not pass for a signal to all
	questions, err := process.StdinPipe()
	if errors.Join(err, process.Start()) != nil {
		return nil
	}
	w := &witness{questions, answers}
	w.answer() // it listens now
	return w
}

// saw is false where the witness fails: a signal is better doubled than lost.
func (w *witness) saw(s syscall.Signal) bool {
	if w == nil {
		return false
	}
	_, err := w.questions.Write([]byte{byte(s)})
	return err == nil && w.answer()
}

func (w *witness) answer() bool {
	var yes [1]byte
	_ = w.answers.SetReadDeadline(time.Now().Add(witnessPatience)) // a pipe takes one
	if _, err := w.answers.Read(yes[:]); err != nil {
		_ = w.questions.Close() // a late answer would pass for that to the next question
	}
	return yes[0] == 1
}

// testify is the witness's side. It ends with its input.
func testify() error {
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
			asked, due = s, time.After(witnessGrace)
		case <-due:
			answer := []byte{0}
			if time.Since(arrivals[asked]) < witnessPatience {
				answer[0] = 1
			}
			delete(arrivals, asked)
			if _, err := os.Stdout.Write(answer); err != nil {
				return err
			}
		}
	}
}
