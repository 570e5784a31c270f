package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
)

// TestScripts runs testdata/script, which has two more commands:
//
//	driver CARD [LINE...]    load a simulated driver: a bundled scenario with more lines
//	status N PROGRAM [ARG...]    exec, and expect that exit status
func TestScripts(t *testing.T) {
	t.Parallel()
	bin := filepath.Dir(inRepo(t, "bin/gpuwhy"))
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, environment(t, "PATH="+bin+":"+os.Getenv("PATH"), "REPO="+inRepo(t, "."))...)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"driver": func(script *testscript.TestScript, _ bool, args []string) {
				for _, variable := range standin.New(t, standin.Scenario(t, args[0])+strings.Join(args[1:], "\n")+"\n").Env() {
					name, value, _ := strings.Cut(variable, "=")
					script.Setenv(name, value)
				}
			},
			"status": func(script *testscript.TestScript, _ bool, args []string) {
				status := 0
				if err := script.Exec(args[1], args[2:]...); err != nil {
					status = -1
					if exit, ok := err.(interface{ ExitCode() int }); ok {
						status = exit.ExitCode()
					}
				}
				if strconv.Itoa(status) != args[0] {
					script.Fatalf("exit status %d, not %s", status, args[0])
				}
			},
		},
	})
}
