package main

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/launch"
	"github.com/tfrun-sdk/tfrun/plugin"
	"github.com/tfrun-sdk/tfrun/store"
	"github.com/tfrun-sdk/tfrun/store/pgstore"
	"github.com/tfrun-sdk/tfrun/workdir"
	"golang.org/x/sync/errgroup"
)

const tenants = 50

// tenantContenders give each tenant a new working folder and one apply, a few at once, from one long-lived host.
func tenantContenders(p *project) []contender {
	broker := &plugin.Broker{Helper: helper}
	base := command.Host{Env: p.env, Engine: p.engine.Binary(), Broker: broker}
	plain := p.forTenants("tfrun, local states", &base, nil)

	apart := base
	apart.Launch = (&launch.Bubblewrap{Path: testenv.ServerBinary("bwrap")}).Launch
	var stop func()
	stored := p.forTenants("tfrun, on the store and confined", &apart, func() error {
		dir, err := os.MkdirTemp(p.home, "database")
		if err != nil {
			return err
		}
		var address string
		address, stop, err = testenv.StartPostgres(dir)
		if err != nil {
			return err
		}
		database, err := pgstore.Open(address)
		apart.Store = &store.Space{Store: database, Key: make([]byte, 32)}
		return err
	})
	stored.target = 1 / 1.2
	stored.close = func() error {
		if stop != nil {
			stop()
		}
		return nil
	}
	return []contender{plain, stored}
}

// forTenants fills the caches with one tenant, once setUp has made the host ready.
func (p *project) forTenants(name string, base *command.Host, setUp func() error) contender {
	return contender{
		name: name, inProcess: true,
		before: sync.OnceValue(func() error {
			if err := call(setUp); err != nil {
				return err
			}
			_, err := p.applyForTenants(context.Background(), *base, 1)
			return err
		}),
		run: func(ctx context.Context) (int, error) { return p.applyForTenants(ctx, *base, tenants) },
	}
}

func (p *project) applyForTenants(ctx context.Context, base command.Host, count int) (int, error) {
	var created atomic.Int64
	var all errgroup.Group
	all.SetLimit(4)
	for range count {
		all.Go(func() error {
			folder := workdir.Folder{Root: filepath.Join(p.home, "tenants"), Name: strings.ToLower(rand.Text()), Files: os.DirFS(p.dir)}
			if base.Store == nil {
				folder.Backend = workdir.Backend{Type: "local", Settings: map[string]any{"path": filepath.Join(p.home, folder.Name+".tfstate")}}
			}
			host, err := folder.Open(ctx, base)
			if err != nil {
				return err
			}
			args := arguments.Apply{AutoApprove: true, RunID: "first", Vars: arguments.Vars{arguments.Value("team", folder.Name)}}
			result, err := command.Apply{Host: host, Args: args}.Run(ctx)
			if result.Unlogged != "" {
				return errors.New("the broker was skipped: " + result.Unlogged)
			}
			created.Add(int64(len(result.Completed)))
			return err
		})
	}
	err := all.Wait()
	return int(created.Load()), err
}
