package tfruntest_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/tfruntest"
	"github.com/tfrun-sdk/tfrun/views"
)

func TestReplayGivesWhatTheRunGave(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		var recording, stream bytes.Buffer
		host := hostIn(t, e, testenv.Dir(t, `
variable "password" {}
resource "terraform_data" "good" { input = [var.password, "`+strings.Repeat("long", 20_000)+`"] }
resource "terraform_data" "bad" {
  depends_on = [terraform_data.good]
  provisioner "local-exec" { command = "exit 1" }
}`))
		host.View = views.Multi(tfruntest.NewRecorder(&recording), views.NewJSON(&stream))
		args := arguments.Apply{AutoApprove: true, Vars: arguments.Vars{arguments.Secret("password", "hunter2-hunter2")}}
		_, _ = command.Apply{Host: host, Args: args}.Run(t.Context()) // the replays are asked how it went
		if strings.Contains(recording.String(), "hunter2") {
			t.Error("the recording has the secret")
		}

		for text, wantPlanned := range map[string][]int{recording.String(): {2}, stream.String(): nil} {
			var again bytes.Buffer
			var planned []int
			result, err := tfruntest.Replay(t.Context(), strings.NewReader(text), views.Multi(views.NewJSON(&again),
				views.Func(func(_ context.Context, event views.Event) error {
					if e, ok := event.(views.PlanReady); ok {
						planned = append(planned, e.Plan.Summary().Add)
					}
					return nil
				})))
			if err != nil || diags.KindOf(result.Err()) != diags.KindResourceFailed || !slices.Equal(planned, wantPlanned) {
				t.Errorf("error %v, run's error %v, plans %v", err, result.Err(), planned)
			}
			if again.String() != stream.String() {
				t.Errorf("replayed:\n%s\nlive:\n%s", &again, &stream)
			}
		}
	})
}

func TestReplayInput(t *testing.T) {
	t.Parallel()
	data, err := os.ReadFile("testdata/apply.jsonl")
	must(t, err)
	clean := string(data)
	for name, c := range map[string]struct{ text, refusal string }{
		"clean":           {text: clean},
		"BOM and CRLF":    {text: "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n") + "\r\n"},
		"no last newline": {text: strings.TrimSpace(clean)},
		"empty":           {"", "no result"},
		"cut short":       {clean[:len(clean)-20], "no result"},
		"not a stream":    {"Apply complete!\n", "line 1 is not the version message"},
		"two runs":        {clean + clean, "holds one"},
	} {
		var again bytes.Buffer
		_, err := tfruntest.Replay(t.Context(), strings.NewReader(c.text), views.NewJSON(&again))
		if c.refusal == "" && (err != nil || again.String() != clean) || c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal)) {
			t.Errorf("%s: %v\n%s", name, err, &again)
		}
	}
	broken := errors.New("broken")
	_, err = tfruntest.Replay(t.Context(), strings.NewReader(clean), views.Func(func(context.Context, views.Event) error { return broken }))
	if !errors.Is(err, broken) {
		t.Errorf("the view's error was lost: %v", err)
	}
}
