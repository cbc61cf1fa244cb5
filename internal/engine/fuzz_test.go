package engine

import (
	"bytes"
	"testing"

	"github.com/tfrun-sdk/tfrun/plans"
)

// Whatever an engine prints, a step that did not succeed has something to say for it.
func FuzzStream(f *testing.F) {
	f.Add([]byte(hook("apply_start", "a.b")+"\n"+failureOf("a.b", "No")), "", 1)
	f.Add([]byte("Running apply in x\nPlan: 1 to add\na.b: Creating...\n╷\n│ Error: x\n╵"), "╷\n│ Error: Error acquiring the state lock\n│\n│   on a.tf line 1:\n│    1: x\n╵\n", 0)
	f.Add([]byte(`{"@level":"info","@message":"Emergency state dump","sta`), "goroutine 1", 2)
	f.Fuzz(func(t *testing.T, stdout []byte, stderr string, code int) {
		for _, step := range []Step{Init, Plan, Apply} {
			stream := Stream{Step: step, Remote: code%2 == 0}
			for line := range bytes.SplitSeq(stdout, []byte("\n")) {
				stream.Read(0, line)
			}
			out := stream.End(Exit{Known: code >= 0, Code: code}, stderr, plans.Summary{})
			if !out.Succeeded() && !out.Killed() && !out.Cancelled() && !out.Incomplete() && !out.Diagnose(Place{}).HasErrors() {
				t.Errorf("%s failed silently", step)
			}
		}
	})
}

func FuzzCredentials(f *testing.F) {
	f.Add([]byte(`{"conn_str": "password='a' x", "exec": {"args": ["--token=a"]}, "address": "http://a:b@c?sig=d"}`))
	f.Fuzz(func(t *testing.T, settings []byte) {
		WithoutCredentials(settings)
		for _, secret := range Credentials(settings) {
			if secret == "" {
				t.Error("an empty secret")
			}
		}
	})
}
