// Command score prints the accuracy on the corpus that GPUWHY_CORPUS names and,
// apart from it, on synthetic recordings.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/assess"
	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/accuracy"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/simulate"
)

const seeds = 20

func main() {
	log.SetFlags(0)
	root := os.Getenv("GPUWHY_CORPUS")
	if root == "" {
		log.Fatal("set GPUWHY_CORPUS to the folder that holds smi/, telemetry/, nsys/, traces/ and llm/; see docs/accuracy.md")
	}
	score, err := accuracy.Corpus(context.Background(), root)
	if err != nil {
		log.Fatal(err)
	}
	const row = "%-36s %-23s %-23s %-10s %-7s %s\n"
	fmt.Printf(row, "file", "label", "verdict", "confidence", "outcome", "rule")
	for _, r := range score.Results {
		outcome := "WRONG"
		if r.Exact() {
			outcome = "exact"
		} else if r.Right() {
			outcome = "right"
		}
		fmt.Printf(row, r.Name, r.Label, r.Verdict, fmt.Sprintf("%.2f", r.Confidence), outcome, r.Rule)
	}
	fmt.Printf("\nRules that no real file reaches, %d of %d: %s\n\n", len(score.UnusedRules), len(diagnose.Rules()), strings.Join(score.UnusedRules, ", "))
	for _, folder := range accuracy.Folders {
		printTotals(folder, accuracy.Under(score.Results, folder))
	}
	printTotals("All logs", accuracy.Under(score.Results, "smi", "telemetry"))
	printTotals("Real recordings", score.Results)

	var synthetic []accuracy.Result
	for seed := range uint64(seeds) {
		for _, c := range simulate.Cases(seed) {
			result := accuracy.Result{Name: c.Name, Label: c.Verdict}
			result.Take(assess.Recording(c.Recording, diagnose.DefaultWindow))
			synthetic = append(synthetic, result)
		}
	}
	printTotals("Synthetic recordings, kept apart", synthetic)
}

func printTotals(title string, results []accuracy.Result) {
	t := accuracy.Sum(results)
	share := func(n int) string { return fmt.Sprintf("%d/%d (%.1f%%)", n, t.All, 100*float64(n)/float64(t.All)) }
	fmt.Printf("%s: right %s, exactly right %s, unknown %s, wrong at confidence 0.8 or more %d, waste called well used %d\n",
		title, share(t.Right), share(t.Exact), share(t.Unknown), t.SurelyWrong, t.FalseComfort)
}
