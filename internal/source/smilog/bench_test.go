package smilog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func BenchmarkAMillionRows(b *testing.B) {
	var text strings.Builder
	writeLongLog(b, &text, 1e6, 8)
	for b.Loop() {
		stream, err := Open(strings.NewReader(text.String()), Options{})
		require.NoError(b, err)
		for range stream.Rounds() {
		}
	}
}
