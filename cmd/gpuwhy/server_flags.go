package main

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/gpuwhy/gpuwhy/internal/source/inference"
)

// serverFlags names inference servers. Both flags take any engine.
type serverFlags struct{ server, triton []string }

func (f *serverFlags) register(flags *pflag.FlagSet, purpose string) {
	// Not slice flags, whose errors would repeat a URL's password.
	flags.StringArrayVar(&f.server, "server", nil,
		purpose+" the vLLM, SGLang, llama.cpp or Triton server at this `URL`; may be repeated; an API key goes in GPUWHY_SERVER_KEY")
	flags.StringArrayVar(&f.triton, "triton", nil, "the same as --server `URL`")
}

func (f *serverFlags) given() bool { return len(f.server)+len(f.triton) > 0 }

// name is the flag that the user wrote.
func (f *serverFlags) name() string {
	if len(f.server) == 0 {
		return "--triton"
	}
	return "--server"
}

// endpoints returns those of each flag.
func (f *serverFlags) endpoints() (server, triton []inference.Endpoint, err error) {
	parse := func(urls []string) ([]inference.Endpoint, error) {
		return inference.ParseEndpoints(strings.Split(strings.Join(urls, ","), ","))
	}
	all, err := parse(slices.Concat(f.server, f.triton))
	if err == nil && f.given() && len(all) == 0 {
		err = errors.New(f.name() + " needs a URL")
	}
	if err != nil {
		return nil, nil, usageError{err}
	}
	for i := range all {
		all[i].Key = strings.TrimSpace(os.Getenv("GPUWHY_SERVER_KEY"))
	}
	server, _ = parse(f.server) // these were among all
	return all[:len(server)], all[len(server):], nil
}
