// Verdicts prints the table of verdicts as JSON for tools/dashboards, which is in another module.
package main

import (
	"encoding/json"
	"log"
	"os"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

type row struct {
	Name  diagnose.Verdict
	Color string
}

func rows(verdicts []diagnose.Verdict) (all []row) {
	for _, v := range verdicts {
		all = append(all, row{v, v.Info().GrafanaColor})
	}
	return all
}

func main() {
	table := struct{ GPU, Model []row }{rows(diagnose.Verdicts), rows(diagnose.ModelVerdicts)}
	if err := json.NewEncoder(os.Stdout).Encode(table); err != nil {
		log.Fatal(err)
	}
}
