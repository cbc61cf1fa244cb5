package command_test

import (
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/all"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

func TestARunThatLacksItsManifestsSettingsIsRefused(t *testing.T) {
	t.Parallel()
	host := hostFor(t, testenv.OpenTofu, "variable \"size\" { default = 0 }\noutput \"size\" { value = var.size }")
	testenv.Write(t, host.Dir, "tfrun.json", `{"version": 1, "vars": {"size": 2}}`)
	if _, err := (command.Plan{Host: host}).Run(t.Context()); err == nil || !strings.Contains(err.Error(), `no value for its variable "size"`) {
		t.Errorf("got %v", err)
	}
	followed, err := all.Single{Host: host}.Resolve(t.Context())
	must(t, err)
	if got := apply(t, followed).Outputs["size"].Value.String(); got != "2" {
		t.Errorf("the size is %s", got)
	}
}
