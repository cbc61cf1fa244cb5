package main

import (
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

func TestRun(t *testing.T) {
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		var out strings.Builder
		err := run(t.Context(), command.Host{Dir: t.TempDir(), Engine: e.Path(t), Env: testenv.Env(t)}, &out)
		if want := "masters: [demo-master-0 demo-master-1 demo-master-2]\nterraform_data.bootstrap[0] [10.0.0.10]\n"; err != nil || out.String() != want {
			t.Errorf("got %q, %v", out.String(), err)
		}
	})
}
