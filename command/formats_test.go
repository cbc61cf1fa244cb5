package command_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/provider"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/testkit/streamtest"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/views"
)

var recordJournals = flag.Bool("record-journals", false, "add the fixture of the current journal format")

const halfFailing = `
resource "terraform_data" "good" { input = 9007199254740993 }
resource "terraform_data" "bad" {
  input = terraform_data.good.id
  provisioner "local-exec" { command = "exit 3" }
}`

// Each fixture has one run twice: "finished", and "orphaned" as its host left it
// by dying just before the apply step's stream was read.
func TestJournalsOfEveryFormat(t *testing.T) {
	t.Parallel()
	if *recordJournals {
		recordFixture(t, filepath.Join("testdata", "journals", fmt.Sprint("v", journal.Format)))
	}
	for format := 1; format <= journal.Format; format++ {
		var stream strings.Builder
		host := command.Host{Dir: t.TempDir(), RunsDir: t.TempDir(), View: views.NewJSON(&stream)}
		must(t, os.CopyFS(host.RunsDir, os.DirFS(filepath.Join("testdata", "journals", fmt.Sprint("v", format)))))
		for _, id := range []string{"finished", "orphaned"} {
			stream.Reset()
			result, err := command.Attach{Host: host, ID: id}.Run(t.Context())
			failed := wantError[*diags.ResourceFailedError](t, result, err, diags.KindResourceFailed)
			_, err = streamtest.Check(stream.String())
			must(t, err)
			// The fixture has no state, which the run that is finished now remarks on.
			warnings := strings.Count(stream.String(), `"@level":"warn"`)
			got := fmt.Sprintln(result.Operation, result.Workspace, result.Planned.Add, result.Plan.Changes[1].After.Get("input"),
				len(result.Completed), result.Completed[0].Address, failed.Addresses, result.Diagnostics[warnings].Range, strings.Count(stream.String(), "\n")-warnings)
			if diff := cmp.Diff("apply default 2 9007199254740993 1 terraform_data.good [terraform_data.bad] main.tf:5:30 14\n", got); diff != "" {
				t.Errorf("format %d, %s: %s", format, id, diff)
			}
		}
	}
}

func recordFixture(t *testing.T, fixture string) {
	for _, id := range []string{"finished", "orphaned"} {
		host := hostFor(t, testenv.OpenTofu, halfFailing)
		host.RunsDir = filepath.Join(host.Dir, "runs")
		live, kept := filepath.Join(host.RunsDir, id), filepath.Join(fixture, id)
		if id == "orphaned" {
			host.Providers = afterApply(func() { must(t, os.CopyFS(kept, os.DirFS(live))) })
		}
		_, _ = command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true, RunID: id}}.Run(t.Context())
		if id == "finished" {
			must(t, os.CopyFS(kept, os.DirFS(live)))
			continue
		}
		events := read(t, kept, "events.jsonl")
		cut := strings.LastIndex(events, `"step":"apply"`)
		testenv.Write(t, kept, "events.jsonl", events[:cut+strings.Index(events[cut:], "\n")+1])
		must(t, os.Remove(filepath.Join(kept, "private", "step-2", "exit")))
		must(t, os.Remove(filepath.Join(kept, "private", "plan-0.tfplan")))
		var paths []string
		for _, path := range []string{host.Dir, filepath.Dir(host.Engine)} {
			quoted, _ := json.Marshal(path)
			paths = append(paths, strings.Trim(string(quoted), `"`), "/absent")
		}
		j, err := journal.Store{Dir: fixture}.Open(id)
		must(t, err)
		must(t, j.Store("private/memo.json", []byte(strings.NewReplacer(paths...).Replace(string(j.Load("private/memo.json"))))))
	}
}

// afterApply is called when the engine's apply step has ended.
type afterApply func()

func (f afterApply) Serve(_ context.Context, request provider.Request) (provider.Session, error) {
	if request.Step != "apply" {
		return nil, nil
	}
	return f, nil
}

func (afterApply) Endpoints() []engine.Endpoint { return nil }

func (f afterApply) Close(context.Context, bool, diags.Diagnostics) string {
	f()
	return ""
}
