package command_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/views"
)

type runner interface {
	Run(context.Context) (*command.Result, error)
}

// edit requires an edit to succeed, and to change something.
func edit(t *testing.T, c runner) *command.Result {
	t.Helper()
	result, err := c.Run(t.Context())
	must(t, err)
	if !result.Changed {
		t.Errorf("%T changed nothing: %+v", c, result.Result)
	}
	return result
}

func refused(t *testing.T, kind diags.Kind, commands ...runner) {
	t.Helper()
	for i, c := range commands {
		if result, err := c.Run(t.Context()); err == nil || result.ErrorKind != kind || result.Changed {
			t.Errorf("%d, %T: want %s, got %s: %v", i, c, kind, result.ErrorKind, err)
		}
	}
}

func TestStateEdits(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		const a, b, c = "terraform_data.a", "terraform_data.b", `terraform_data.c["$(x) -y"]`
		backend := testenv.NewHTTPBackend(t)
		host := hostFor(t, e, backend.Block()+`
variable "token" { default = "" }
resource "terraform_data" "a" {}
resource "terraform_data" "b" {}`)
		apply(t, host)
		must(t, os.RemoveAll(filepath.Join(host.Dir, ".terraform"))) // as in a fresh checkout

		move := command.StateMove{Host: host, From: a, To: c, Args: arguments.Edit{RunID: "move"}}
		moved := edit(t, move)
		before := read(t, moved.StateBefore)
		if again := edit(t, move); again.StateBefore != moved.StateBefore || !slices.Equal(addresses(t, host), []string{b, c}) {
			t.Errorf("after the move: %v, %+v", addresses(t, host), again.Result)
		}
		edit(t, command.Taint{Host: host, Address: b})
		if !strings.Contains(string(backend.State()), "tainted") {
			t.Error("nothing is tainted")
		}
		edit(t, command.Untaint{Host: host, Address: b})
		edit(t, command.StateRemove{Host: host, Addresses: []string{c}})

		var shown strings.Builder
		watched := host
		watched.View = views.NewHuman(&shown)
		edit(t, command.Import{Host: watched, Address: a, ID: "-hunter2-hunter2", Args: arguments.Edit{Vars: arguments.Vars{arguments.Secret("token", "hunter2-hunter2")}}})
		if state := string(backend.State()); !strings.Contains(state, "-hunter2-hunter2") || strings.Contains(state, "tainted") || !slices.Equal(addresses(t, host), []string{a, b}) {
			t.Errorf("after the import:\n%s", state)
		}
		if strings.Contains(shown.String(), "hunter2") || !strings.Contains(shown.String(), "Import successful") {
			t.Errorf("the import showed:\n%s", &shown)
		}

		unchanged := string(backend.State())
		refused(t, diags.KindInvalidArguments,
			command.StateMove{Host: host, From: c, To: a, Args: move.Args},
			command.StateMove{Host: host, From: "terraform_data.absent", To: c},
			command.StateMove{Host: host, From: a, To: b},
			command.StateMove{Host: host, From: "!!", To: b},
			command.StateRemove{Host: host, Addresses: []string{"terraform_data.absent"}},
			command.StateRemove{Host: host},
			command.Taint{Host: host, Address: "terraform_data.absent"},
			command.Taint{Host: host, Address: "terraform_data"},
			command.Untaint{Host: host, Address: b},
			command.Import{Host: host, Address: "terraform_data.undeclared", ID: "1"},
			command.Import{Host: host, Address: a, ID: "1"},
			command.Import{Host: host, Address: a, ID: "-version"},
			command.StateReplaceProvider{Host: host, From: "!!", To: "a/b"},
			command.StatePush{Host: host, State: []byte(before)},
			command.StatePush{Host: host, State: []byte("no state")},
			command.ForceUnlock{Host: host},
		)

		backend.SetLock([]byte(`{"ID":"dead-1","Who":"gone@elsewhere"}`))
		refused(t, diags.KindStateLocked,
			command.StateMove{Host: host, From: a, To: c},
			command.StateRemove{Host: host, Addresses: []string{a}},
			command.Taint{Host: host, Address: a},
			command.Untaint{Host: host, Address: a},
			command.StateReplaceProvider{Host: host, From: "a/b", To: "c/d"},
			command.StatePush{Host: host, State: []byte(before), Force: true},
		)
		result, err := command.Import{Host: host, Address: a, ID: "1"}.Run(t.Context())
		held := wantError[*diags.StateLockedError](t, result, err, diags.KindStateLocked)
		edit(t, command.ForceUnlock{Host: host, ID: held.ID})
		if held.ID != "dead-1" || backend.Lock() != nil || string(backend.State()) != unchanged {
			t.Errorf("lock %q, now %s; state:\n%s", held.ID, backend.Lock(), backend.State())
		}

		// The copy undoes all of it.
		edit(t, command.StatePush{Host: host, State: []byte(before), Force: true})
		if plan(t, host, arguments.Plan{}).Changed || strings.Contains(string(backend.State()), "hunter2") {
			t.Errorf("the state was not put back:\n%s", backend.State())
		}
		result, err = command.StateReplaceProvider{Host: host, From: "a/b", To: "c/d"}.Run(t.Context())
		if err != nil || result.Changed || len(result.Diagnostics) != 1 {
			t.Errorf("replacing a provider that nothing has: %v, %+v", err, result.Result)
		}
		edit(t, command.StateReplaceProvider{Host: host, From: "terraform.io/builtin/terraform", To: "example.com/new/terraform"})
		if !strings.Contains(string(backend.State()), "example.com/new/terraform") {
			t.Errorf("the provider is the old one:\n%s", backend.State())
		}
	})
}

func TestWorkspaceCommands(t *testing.T) {
	t.Parallel()
	testenv.Each(t, []testenv.Engine{testenv.Terraform, testenv.OpenTofu, testenv.Terraform15}, func(t *testing.T, e testenv.Engine) {
		manageWorkspaces(t, hostFor(t, e, "terraform {\n  backend \"local\" { workspace_dir = \"others\" }\n}\n"+gated))
	})
}

// manageWorkspaces takes a host whose configuration is gated.
func manageWorkspaces(t *testing.T, host command.Host) {
	want := func(host command.Host, current string, names ...string) {
		t.Helper()
		if list, err := (command.Workspaces{Host: host}).Run(t.Context()); err != nil || list.Current != current || !slices.Equal(list.Names, names) {
			t.Errorf("got %+v, %v; want %s of %q", list, err, current, names)
		}
	}
	inBlue := host
	inBlue.Workspace = "blue"
	want(inBlue, "blue", "default")
	edit(t, command.WorkspaceNew{Host: inBlue, Name: "green"})
	finish := start(t.Context(), t, inBlue, "")
	refused(t, diags.KindStateLocked, command.WorkspaceDelete{Host: host, Name: "blue"})
	testenv.Write(t, host.Dir, "go", "")
	_, err := finish()
	must(t, err)
	want(host, "default", "default", "blue", "green")

	refused(t, diags.KindInvalidArguments,
		command.WorkspaceNew{Host: host, Name: "green"},
		command.WorkspaceNew{Host: host, Name: "a b"},
		command.WorkspaceDelete{Host: host, Name: "blue"},
		command.WorkspaceDelete{Host: host, Name: "default"},
	)
	if _, err := (command.WorkspaceDelete{Host: host, Name: "grene"}).Run(t.Context()); !errors.Is(err, command.ErrNoSuchWorkspace) {
		t.Errorf("a mistyped name: %v", err)
	}
	edit(t, command.WorkspaceDelete{Host: host, Name: "green"})
	deleted := edit(t, command.WorkspaceDelete{Host: inBlue, Name: "blue", Force: true})
	if !strings.Contains(read(t, deleted.StateBefore), "terraform_data") {
		t.Error("the deleted state was not kept")
	}
	want(host, "default", "default")
}
