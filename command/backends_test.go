//go:build servers && unix

package command_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

func TestPostgres(t *testing.T) {
	t.Parallel()
	server := testenv.Postgres(t)
	realBackend(t, false, func(name string) string {
		return fmt.Sprintf("terraform {\n backend \"pg\" {\n conn_str = %q\n schema_name = %q\n }\n}\n", server, name)
	})
}

func TestS3(t *testing.T) {
	t.Parallel()
	server := testenv.S3(t)
	realBackend(t, true, func(name string) string {
		return fmt.Sprintf(`terraform {
  backend "s3" {
    bucket                      = "state"
    key                         = %q
    region                      = "us-east-1"
    endpoints                   = { s3 = %q }
    access_key                  = "test"
    secret_key                  = "test-secret"
    use_lockfile                = true
    use_path_style              = true
    skip_credentials_validation = true
    skip_metadata_api_check     = true
    skip_region_validation      = true
    skip_requesting_account_id  = true
    skip_s3_checksum            = true
  }
}
`, name, server)
	})
}

// realBackend holds a backend to the promises. PostgreSQL's locks end with their
// connection and name no holder; lockObjects says that this backend's are stored.
func realBackend(t *testing.T, lockObjects bool, block func(name string) string) {
	for _, e := range testenv.Both {
		t.Run(e.Name+"/saved plan", func(t *testing.T) {
			savedPlanInFreshCheckout(t, e, block(e.Name+"_saved"), "staging")
		})
		t.Run(e.Name+"/mistyped workspace", func(t *testing.T) {
			checkMistypedWorkspace(t, hostFor(t, e, block(e.Name+"_typo")+oneValue))
		})
		t.Run(e.Name+"/workspaces at once", func(t *testing.T) {
			host := hostFor(t, e, block(e.Name+"_many")+ownState)
			var hosts []command.Host
			for _, host.Workspace = range []string{"default", "a", "b", "c"} {
				hosts = append(hosts, host)
			}
			applyAtOnce(t, hosts)
		})
		t.Run(e.Name+"/lock and cancel", func(t *testing.T) {
			host := hostFor(t, e, block(e.Name+"_lock")+gated)
			host.Workspace = "prod"
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			finish := start(ctx, t, host, "")
			result, err := tryApply(t, host)
			if held := wantError[*diags.StateLockedError](t, result, err, diags.KindStateLocked); (held.ID != "" && held.Who != "" && !held.Created.IsZero()) != lockObjects {
				t.Errorf("%+v", held)
			}
			cancel()
			_, _ = finish()
			if plan(t, host, arguments.Plan{}); !slices.Contains(addresses(t, host), "terraform_data.first") {
				t.Error("a finished resource is missing from the state")
			}
		})
		t.Run(e.Name+"/engine killed", func(t *testing.T) {
			host := hostFor(t, e, block(e.Name+"_killed")+gated)
			_, killed := killEngine(t, host)
			if recorded := slices.Contains(addresses(t, host), "terraform_data.first"); recorded == (len(killed.Unrecorded) == 1) {
				t.Errorf("in the state: %v; unrecorded: %v", recorded, killed.Unrecorded)
			}
			if _, err := (command.Plan{Host: host}).Run(t.Context()); (diags.KindOf(err) == diags.KindStateLocked) != lockObjects {
				t.Errorf("a plan after the kill: %v", err)
			}
			_, err := command.Unlock{Host: host}.Run(t.Context())
			must(t, err)
			plan(t, host, arguments.Plan{})
		})
	}
}
