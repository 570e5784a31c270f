package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/inert"
	"github.com/gpuwhy/gpuwhy/internal/report"
)

// conditions is --fail-on.
type conditions struct {
	names       []string
	healthBelow int
}

const healthPrefix = "health-below-"

func conditionNames() []string {
	names := []string{string(diagnose.Warning), string(diagnose.Critical), report.Straggler}
	for _, v := range diagnose.AllVerdicts {
		names = append(names, string(v))
	}
	return names
}

func (c *conditions) register(command *cobra.Command) {
	command.Flags().Var(c, "fail-on", "exit with 3 if any of these holds: a verdict, warning, critical, straggler, health-below-N")
	_ = command.RegisterFlagCompletionFunc("fail-on", cobra.FixedCompletions(conditionNames(), cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}

func (c *conditions) Type() string   { return "list" }
func (c *conditions) String() string { return strings.Join(c.names, ",") }

func (c *conditions) given() bool { return len(c.names) > 0 || c.healthBelow > 0 }

func (c *conditions) Set(text string) error {
	for name := range strings.SplitSeq(strings.ToLower(text), ",") {
		name = strings.TrimSpace(name)
		digits, isHealth := strings.CutPrefix(name, healthPrefix)
		if score, err := strconv.Atoi(digits); isHealth && err == nil && score > 0 && score <= 100 {
			c.healthBelow = max(c.healthBelow, score)
		} else if slices.Contains(conditionNames(), name) {
			c.names = append(c.names, name)
		} else {
			return fmt.Errorf("give %sN, with N from 1 to 100, or any of %s", healthPrefix, strings.Join(conditionNames(), ", "))
		}
	}
	return nil
}

// check names on standard error what holds. A health that cannot be scored does not pass.
func (c *conditions) check(outcomes []report.Outcome) error {
	var found error
	scored := false
	for _, o := range outcomes {
		held := slices.DeleteFunc(slices.Clone(c.names), func(name string) bool { return !slices.Contains(o.Holds, name) })
		scored = scored || o.Health != nil
		if o.Health != nil && o.Health.Score < c.healthBelow {
			held = append(held, fmt.Sprint("health ", o.Health.Score))
		}
		if len(held) > 0 {
			fmt.Fprintln(os.Stderr, inert.Line("Failed: "+o.Subject+": "+strings.Join(held, ", ")))
			found = exitStatus(exitFound)
		}
	}
	if c.healthBelow > 0 && !scored {
		return errors.New("--fail-on asks for a health score, and no reading here bears on health")
	}
	return found
}
