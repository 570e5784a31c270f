package input

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"math"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/source/smilog"
	"github.com/gpuwhy/gpuwhy/internal/source/smitext"
)

// searched is how far down a job's output the first table may be.
const searched = 1 << 20

// smiText is nvidia-smi's table or its answer to -q. It hands any other file to the reader of logs.
type smiText struct{ otherwise Format }

// Matches any file, as the head is too short to tell.
func (smiText) Matches([]byte) bool { return true }

func (f smiText) Open(ctx context.Context, path string, content io.Reader, options Options) (*File, error) {
	buffered := bufio.NewReaderSize(content, searched)
	start, err := buffered.Peek(searched)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if !smitext.LooksLike(start) || isMostlyLog(start, options.Log) {
		return f.otherwise.Open(ctx, path, buffered, options)
	}
	stream, err := smitext.Open(buffered, options.Log)
	return &File{Kind: smilog.KindSMI, Stream: stream}, err
}

// isMostlyLog finds the output of a script that prints the table once, and then logs with --query-gpu or dmon.
func isMostlyLog(text []byte, options smilog.Options) bool {
	log, err := smilog.Open(bytes.NewReader(text), options)
	if err != nil {
		return false
	}
	tables, err := smitext.Open(bytes.NewReader(text), options)
	return err != nil || countRounds(log) > countRounds(tables)
}

// countRounds passes over those with memory alone, which are more likely a job's own figures.
func countRounds(stream gpu.Stream) (count int) {
	for round := range stream.Head() {
		if !math.IsNaN(round[0].Sample.Value(gpu.Busy, gpu.SMActive, gpu.Power, gpu.Temperature, gpu.SMClock, gpu.GraphicsClock)) {
			count++
		}
	}
	return count
}
