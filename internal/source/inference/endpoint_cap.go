package inference

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"
)

// settingsPaths holds where each engine states its settings, beside its metrics, the newest path first.
var settingsPaths = map[string][]string{
	"llama.cpp": {"/props"},
	"SGLang":    {"/server_info", "/get_server_info"},
}

const (
	settingsTimeout  = 2 * time.Second
	maxSettingsBytes = 1 << 20
)

// statedCap is all that is kept of the settings, which can hold the server's own keys.
type statedCap struct {
	Slots int `json:"total_slots"`
	// SGLang divides its flag, which is null where it chose the cap itself, among the replicas.
	Requests int `json:"max_running_requests"`
	Replicas int `json:"dp_size"`
	States   []struct {
		Requests int `json:"effective_max_running_requests_per_dp"`
	} `json:"internal_states"`
}

func (c statedCap) perReplica() int {
	if len(c.States) > 0 && c.States[0].Requests > 0 {
		return c.States[0].Requests
	}
	return max(0, cmp.Or(c.Slots, c.Requests/max(1, c.Replicas)))
}

// Restarted reports whether a counter has fallen since an earlier capture, so that the server's settings may be new.
func (c *Capture) Restarted(before *Capture) bool {
	for id, now := range c.models {
		if then := before.models[id]; then != nil && restarted(then, now) {
			return true
		}
	}
	return false
}

// MaxRunning asks an engine for its cap on requests that run at once. It is 0 where none is stated, whatever the reason.
func (e Endpoint) MaxRunning(ctx context.Context, client *http.Client, engine string) int {
	ctx, cancel := context.WithTimeout(ctx, settingsTimeout)
	defer cancel()
	u := e.parsed()
	base, usual := strings.CutSuffix(strings.TrimSuffix(u.Path, "/"), "/metrics")
	if !usual {
		return 0
	}
	for _, path := range settingsPaths[engine] {
		u.Path = base + path
		if stated := e.capAt(ctx, client, u.String()); stated > 0 {
			return stated
		}
	}
	return 0
}

func (e Endpoint) capAt(ctx context.Context, client *http.Client, address string) int {
	response, err := e.get(ctx, client, address, "application/json")
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	var stated statedCap
	if response.StatusCode != http.StatusOK || json.NewDecoder(io.LimitReader(response.Body, maxSettingsBytes)).Decode(&stated) != nil {
		return 0
	}
	return stated.perReplica()
}
