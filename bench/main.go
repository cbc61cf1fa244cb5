// Command bench times whole jobs, and single plans and applies, with tfrun, with
// terraform-exec and with the plain engine, in turns within one run. It prints a
// Markdown table. Run it from the repository, after installing the engines:
//
//	go run ./tools/test -install -servers
//	go run ./bench
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/plugin"
)

// helper is this program, which serves the providers of its own applies.
var helper string

func main() {
	helper = plugin.Helper()
	if err := run(context.Background(), os.Args[1:], os.Stdout, os.Stderr); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out, progress io.Writer) error {
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(progress)
	rounds := flags.Int("rounds", 3, "turns for each contender")
	repeat := flags.Bool("repeat", true, "give quick workloads a multiple of the rounds")
	workloadNames := flags.String("workloads", join(workloads(), workload.String), "workloads to run")
	engineNames := flags.String("engines", join(testenv.Both, engineName), "engines to run")
	var otherBuilds []string
	flags.Func("against", "time the CLI beside this other `program` built from cmd/tfrun, and no other tool; may be repeated", func(path string) error {
		path, err := filepath.Abs(path)
		otherBuilds = append(otherBuilds, path)
		return err
	})
	if err := flags.Parse(args); err != nil {
		return err
	}
	chosen, workloadErr := pick(workloads(), workload.String, *workloadNames)
	engines, engineErr := pick(testenv.Both, engineName, *engineNames)
	if err := errors.Join(workloadErr, engineErr); err != nil {
		return err
	}
	if *rounds < 1 || flags.NArg() > 0 {
		return errors.New("-rounds must be at least 1, and there are no other arguments")
	}

	scratch, err := os.MkdirTemp("", "bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	cli := filepath.Join(scratch, "tfrun.exe")
	build := exec.CommandContext(ctx, "go", "build", "-o", cli, "./cmd/tfrun")
	build.Dir = testenv.Root()
	if text, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building tfrun: %w\n%s", err, text)
	}
	// Without the emulator the figures claim to hold no cloud latency, so a call spoils them.
	var cloudCalls atomic.Int64
	cloud := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		cloudCalls.Add(1)
		w.WriteHeader(http.StatusForbidden)
	}))
	defer cloud.Close()

	fmt.Fprintf(out, "%s\n\n", describeMachine())
	printHeader(out)
	for _, w := range chosen {
		if otherBuilds != nil {
			w.contenders = amongBuilds(w.contenders, append(slices.Clip(otherBuilds), cli))
		}
		for _, e := range engines {
			fmt.Fprintf(progress, "running %s on %s\n", w, e)
			p, err := newProject(ctx, w, e, filepath.Join(scratch, w.name+"-"+e.Name), cli, cloud.URL)
			if err != nil {
				return fmt.Errorf("%s on %s: %w", w, e, err)
			}
			turns := *rounds
			if *repeat {
				turns *= w.repeat
			}
			results, err := measure(ctx, p, turns)
			p.close()
			if err != nil {
				return fmt.Errorf("%s on %s: %w", w, e, err)
			}
			if n := cloudCalls.Load(); n > 0 {
				return fmt.Errorf("%s made %d calls to the cloud", w, n)
			}
			printRows(out, p, results)
		}
	}
	fmt.Fprintf(out, "\nLoad average at the end: %s\n", loadAverage())
	return nil
}

func engineName(e testenv.Engine) string { return e.Name }

func join[T any](all []T, name func(T) string) string {
	var names []string
	for _, item := range all {
		names = append(names, name(item))
	}
	return strings.Join(names, ",")
}

// pick returns the items that a list separated by commas names.
func pick[T any](all []T, name func(T) string, list string) (picked []T, err error) {
	for wanted := range strings.SplitSeq(list, ",") {
		i := slices.IndexFunc(all, func(item T) bool { return name(item) == wanted })
		if i < 0 {
			return nil, fmt.Errorf("%q is not one of %s", wanted, join(all, name))
		}
		picked = append(picked, all[i])
	}
	return picked, nil
}
