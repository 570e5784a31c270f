package inference

import (
	"context"
	"encoding/json"
	"errors"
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

// Settings asks an engine how it was started. It is nil where that is not stated, whatever the reason.
func (e Endpoint) Settings(ctx context.Context, client *http.Client, engine string) *Settings {
	ctx, cancel := context.WithTimeout(ctx, settingsTimeout)
	defer cancel()
	u := e.parsed()
	base, usual := strings.CutSuffix(strings.TrimSuffix(u.Path, "/"), "/metrics")
	if !usual {
		return nil
	}
	for _, path := range settingsPaths[engine] {
		u.Path = base + path
		if stated := e.settingsAt(ctx, client, u.String()); stated != nil {
			return stated
		}
	}
	return nil
}

func (e Endpoint) settingsAt(ctx context.Context, client *http.Client, address string) *Settings {
	response, err := e.get(ctx, client, address, "application/json")
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil
	}
	var stated Settings
	// A field whose type a release has changed costs only that field.
	var otherType *json.UnmarshalTypeError
	if err := json.NewDecoder(io.LimitReader(response.Body, maxSettingsBytes)).Decode(&stated); err != nil && !errors.As(err, &otherType) {
		return nil
	}
	return &stated
}
