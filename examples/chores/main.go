// Command chores runs one embedded module for several tenants, and then does the
// chores that come with that. It starts no process by itself.
//
//	go run ./examples/chores DIR acme globex initech
//
// DIR gets the working folders and the states. An engine must be on PATH.
package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/tfrun-sdk/tfrun/approve"
	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/workdir"
)

//go:embed all:module
var module embed.FS

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: chores DIR TENANT...")
	}
	if err := demonstrate(context.Background(), command.Host{}, os.Args[1], os.Args[2:], os.Stdout); err != nil {
		log.Fatal(err)
	}
}

// platform is what a service would keep.
type platform struct {
	base command.Host
	dir  string
}

func demonstrate(ctx context.Context, base command.Host, dir string, tenants []string, w io.Writer) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	p := platform{base: base, dir: dir}

	results := make([]*command.Result, len(tenants))
	var all errgroup.Group
	for i, tenant := range tenants {
		all.Go(func() error {
			host, err := p.open(ctx, tenant, p.stateFile(tenant))
			if err != nil {
				return err
			}
			// With a run id, a restarted program gets this result and applies nothing twice.
			results[i], err = deploy(ctx, host, "first-deploy", variables(tenant, "web"))
			return err
		})
	}
	if err := all.Wait(); err != nil {
		return err
	}
	for i, tenant := range tenants {
		fmt.Fprintf(w, "%s: created %d\n", tenant, len(results[i].Completed))
	}

	for _, chore := range []func(context.Context, string) (string, error){p.adoptAndRename, p.preview, p.freeDeadLock} {
		report, err := chore(ctx, tenants[0])
		if err != nil {
			return err
		}
		fmt.Fprintf(w, "%s: %s\n", tenants[0], report)
	}
	return nil
}

func (p platform) stateFile(tenant string) workdir.Backend {
	return workdir.Backend{Type: "local", Settings: map[string]any{"path": filepath.Join(p.dir, "states", tenant+".tfstate")}}
}

func (p platform) folder(name string, backend workdir.Backend) workdir.Folder {
	return workdir.Folder{Root: filepath.Join(p.dir, "work"), Name: name, Files: module, Dir: "module", Backend: backend}
}

func (p platform) open(ctx context.Context, name string, backend workdir.Backend) (command.Host, error) {
	return p.folder(name, backend).Open(ctx, p.base)
}

func variables(tenant string, servers ...string) arguments.Vars {
	return arguments.Vars{arguments.Value("tenant", tenant), arguments.Value("servers", servers)}
}

func deploy(ctx context.Context, host command.Host, id string, vars arguments.Vars) (*command.Result, error) {
	return command.Apply{
		Host:    host,
		Args:    arguments.Apply{RunID: id, Vars: vars},
		Approve: approve.All(approve.NoDestroys(), approve.AtMost(10)),
	}.Run(ctx)
}

// adoptAndRename imports a server that was made by hand, and renames another without replacing it.
func (p platform) adoptAndRename(ctx context.Context, tenant string) (string, error) {
	host, err := p.open(ctx, tenant, p.stateFile(tenant))
	if err != nil {
		return "", err
	}
	vars := variables(tenant, "frontend", "legacy")
	_, err = command.StateMove{
		Host: host, From: `terraform_data.server["web"]`, To: `terraform_data.server["frontend"]`, Args: arguments.Edit{RunID: "rename-web"},
	}.Run(ctx)
	if err != nil {
		return "", err
	}
	_, err = command.Import{
		Host: host, Address: `terraform_data.server["legacy"]`, ID: "i-0123", Args: arguments.Edit{RunID: "adopt-legacy", Vars: vars},
	}.Run(ctx)
	if err != nil {
		return "", err
	}
	result, err := deploy(ctx, host, "second-deploy", vars)
	if err != nil {
		return "", err
	}
	var outputs struct{ Servers map[string]string }
	err = result.Outputs.Decode(&outputs)
	return fmt.Sprintf("imported %s and moved web, so created %d", outputs.Servers[tenant+"-legacy"], result.Planned.Add), err
}

// preview tries the module in a workspace of its own, and then cleans up.
func (p platform) preview(ctx context.Context, tenant string) (string, error) {
	host, err := p.open(ctx, tenant, p.stateFile(tenant))
	if err != nil {
		return "", err
	}
	host.Workspace = "preview"
	vars := variables(tenant, "web")
	if _, err := deploy(ctx, host, "", vars); err != nil {
		return "", err
	}
	if _, err := (command.Destroy{Host: host, Args: arguments.Apply{AutoApprove: true, Vars: vars}}).Run(ctx); err != nil {
		return "", err
	}
	if _, err := (command.WorkspaceDelete{Host: host, Name: "preview"}).Run(ctx); err != nil {
		return "", err
	}
	left, err := command.Workspaces{Host: host}.Run(ctx)
	return fmt.Sprint("deleted the preview workspace, which leaves ", left.Names), err
}

// freeDeadLock needs a backend on which a lock outlives its holder, as it does on any but the local one.
func (p platform) freeDeadLock(ctx context.Context, tenant string) (string, error) {
	server := httptest.NewServer(&stateServer{lock: []byte(`{"ID": "7f3a", "Who": "worker@lost-machine"}`)})
	defer server.Close()
	folder := p.folder(tenant+"-staging", workdir.Backend{
		Type: "http", Settings: map[string]any{"address": server.URL, "lock_address": server.URL, "unlock_address": server.URL},
	})
	host, err := folder.Open(ctx, p.base)
	if err != nil {
		return "", err
	}
	vars := variables(tenant, "web")
	_, err = deploy(ctx, host, "", vars)
	locked, ok := errors.AsType[*diags.StateLockedError](err)
	if !ok {
		return "found no lock", err
	}
	// A real service first makes sure that locked.Who is gone.
	if _, err := (command.ForceUnlock{Host: host, ID: locked.ID}).Run(ctx); err != nil {
		return "", err
	}
	result, err := deploy(ctx, host, "", vars)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("freed the lock of %s, and then created %d", locked.Who, len(result.Completed)), folder.Remove(ctx)
}
