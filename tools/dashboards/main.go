// Dashboards writes gpuwhy's Grafana dashboards into the folder that it is given.
// It reads the table of verdicts, as internal/generate/verdicts prints it, from standard input.
package main

import (
	"bytes"
	"encoding/json"
	"log"
	"os"
	"path/filepath"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

// board is the classic schema, as the newer one needs a recent Grafana.
type board = dashboard.DashboardBuilder //nolint:staticcheck // as above

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: dashboards FOLDER < VERDICTS")
	}
	var table struct{ GPU, Model verdicts }
	if err := json.NewDecoder(os.Stdin).Decode(&table); err != nil {
		log.Fatalf("reading the verdicts: %v", err)
	}
	for name, b := range map[string]*board{"fleet.json": fleet(), "job.json": job(table.GPU), "gpu.json": gpu(table.GPU), "triton.json": triton(table.Model)} {
		if err := write(filepath.Join(os.Args[1], name), b); err != nil {
			log.Fatalf("%s: %v", name, err)
		}
	}
}

func write(path string, b *board) error {
	built, err := b.Build()
	if err != nil {
		return err
	}
	for i, item := range built.Panels {
		if id := uint32(i + 1); item.Panel != nil {
			item.Panel.Id = &id
		} else {
			item.RowPanel.Id = id
		}
	}
	built.Links[0].Placement = nil // the SDK's default hides the links in a menu
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(built); err != nil {
		return err
	}
	return os.WriteFile(path, text.Bytes(), 0o644)
}

func newBoard(uid, title, description, from, refresh string) *board {
	b := dashboard.NewDashboardBuilder("gpuwhy / " + title) //nolint:staticcheck // see board
	return b.Uid("gpuwhy-"+uid).Description(description).Tags([]string{"gpuwhy"}).
		Time(from, "now").Refresh(refresh).Tooltip(dashboard.DashboardCursorSyncCrosshair).
		Link(dashboard.NewDashboardLinkBuilder("gpuwhy").Type(dashboard.DashboardLinkTypeDashboards).Tags([]string{"gpuwhy"}).IncludeVars(true).KeepTime(true)).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus"))
}

// oneOf is a variable for matchers with =, and anyOf for those with =~. Grafana escapes each to fit.
func oneOf(name, label, query string) *dashboard.QueryVariableBuilder {
	return dashboard.NewQueryVariableBuilder(name).Label(label).Datasource(datasource).
		Query(dashboard.StringOrMap{String: &query}).Definition(query).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).Sort(dashboard.VariableSortAlphabeticalAsc)
}

func anyOf(name, label, query string) *dashboard.QueryVariableBuilder {
	return oneOf(name, label, query).Multi(true).IncludeAll(true).AllValue(".*").Current(option("All", "$__all"))
}

func option(text, value string) dashboard.VariableOption {
	return dashboard.VariableOption{Text: dashboard.StringOrArrayOfString{String: &text}, Value: dashboard.StringOrArrayOfString{String: &value}}
}

func row(title string) *dashboard.RowBuilder { return dashboard.NewRowBuilder(title) }
