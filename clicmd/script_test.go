package clicmd_test

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tfrun-sdk/tfrun/clicmd"
	"github.com/tfrun-sdk/tfrun/internal/testkit/streamtest"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// TestMain also puts this binary on PATH as tfrun.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"tfrun": func() { os.Exit(clicmd.Main(os.Args[1:])) }})
}

// TestScripts runs each transcript on both engines. A script has the engine under
// test in $TFRUN_ENGINE and the condition [tofu], every pinned engine in
// $TERRAFORM, $TOFU, $TERRAFORM15 and $TERRAFORM13, the shared cases in $CASES,
// and these commands:
//
//	status N ARGS...   run tfrun, and require that exit status
//	stream [FILE]      require stdout, or the file, to be a JSON stream that fits the schema
//	case NAME DIR      copy a shared case
func TestScripts(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		cases := filepath.Join(testenv.Root(), "testdata", "cases")
		vars := []string{
			"TFRUN_ENGINE=" + e.Path(t), "CASES=" + cases, "MIRROR=" + testenv.Mirror(),
			"TERRAFORM=" + testenv.Terraform.Path(t), "TOFU=" + testenv.OpenTofu.Path(t),
			"TERRAFORM15=" + testenv.Terraform15.Path(t), "TERRAFORM13=" + testenv.Terraform13.Path(t),
		}
		testscript.Run(t, testscript.Params{
			Dir: filepath.Join("testdata", "script"),
			Setup: func(env *testscript.Env) error {
				env.Vars = append(append(env.Vars, testenv.Env(t)...), vars...)
				return nil
			},
			Condition: func(cond string) (bool, error) {
				if cond != "tofu" {
					return false, os.ErrNotExist
				}
				return e == testenv.OpenTofu, nil
			},
			Cmds: map[string]func(*testscript.TestScript, bool, []string){
				"status": func(ts *testscript.TestScript, _ bool, args []string) {
					got := "0"
					if exit, ok := ts.Exec("tfrun", args[1:]...).(interface{ ExitCode() int }); ok {
						got = strconv.Itoa(exit.ExitCode())
					}
					if got != args[0] {
						ts.Fatalf("exit status %s, want %s", got, args[0])
					}
				},
				"stream": func(ts *testscript.TestScript, _ bool, args []string) {
					_, err := streamtest.Check(ts.ReadFile(append(args, "stdout")[0]))
					ts.Check(err)
				},
				"case": func(ts *testscript.TestScript, _ bool, args []string) {
					ts.Check(os.CopyFS(ts.MkAbs(args[1]), os.DirFS(filepath.Join(cases, args[0]))))
				},
			},
		})
	})
}
