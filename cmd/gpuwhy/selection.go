package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// selection is --gpu: indexes in the order given, or none for all GPUs.
type selection []int

func (s *selection) register(flags *pflag.FlagSet) {
	flags.Var(s, "gpu", "the GPUs to use, such as 0,1,2 (default: all)")
}

func (s *selection) Type() string { return "list" }

func (s *selection) String() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(*s), "[]"), " ", ",")
}

func (s *selection) Set(text string) error {
	if *s, text = nil, strings.TrimSpace(text); text == "" || text == "-1" || strings.EqualFold(text, "all") {
		return nil
	}
	refusal := errors.New("give all, an index, or a list such as 0,1,2")
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item == "" { // as tr leaves a list, and NVSonar takes it
			continue
		}
		index, err := strconv.Atoi(item)
		if err != nil || index < 0 {
			return refusal
		}
		if !slices.Contains(*s, index) {
			*s = append(*s, index)
		}
	}
	if len(*s) == 0 {
		return refusal
	}
	return nil
}

func (s *selection) holds(index int) bool { return len(*s) == 0 || slices.Contains(*s, index) }

// check refuses an index that a round lacks.
func (s *selection) check(round []gpu.Observation) error {
	_, err := choose(*s, round, func(o gpu.Observation) int { return o.Device.Index })
	return err
}

// choose keeps the selected items. An index that none has is a mistake of usage.
func choose[T any](s selection, items []T, indexOf func(T) int) ([]T, error) {
	if len(s) == 0 {
		return items, nil
	}
	var chosen []T
	var present selection
	for _, item := range items {
		if !slices.Contains(present, indexOf(item)) {
			present = append(present, indexOf(item))
		}
	}
	for _, index := range s {
		if !slices.Contains(present, index) {
			return nil, usageError{fmt.Errorf("there is no GPU %d; the GPUs are %s", index, &present)}
		}
		chosen = append(chosen, slices.DeleteFunc(slices.Clone(items), func(item T) bool { return indexOf(item) != index })...)
	}
	return chosen, nil
}
