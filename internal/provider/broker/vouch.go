package broker

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	source "github.com/tfrun-sdk/tfrun/internal/provider"
	"golang.org/x/sync/errgroup"
)

// vouched lists providers that have been verified for a command which starts none. The
// engine does not hash one that it takes to be running, and never connects to it.
type vouched []config.Locked

// vouch returns nil if any provider cannot be verified. The engine then says what is wrong.
func vouch(ctx context.Context, req Request, options Options) source.Session {
	locks, err := locksToServe(req)
	if err != nil || len(locks) == 0 {
		return nil
	}
	cache, err := openCache(options)
	if err != nil {
		return nil
	}
	var verifying errgroup.Group
	for _, lock := range locks {
		verifying.Go(func() error {
			_, _, err := verifyFor(ctx, req, options, cache, lock)
			return err
		})
	}
	if verifying.Wait() != nil {
		return nil
	}
	return vouched(locks)
}

// Endpoints lead nowhere.
func (v vouched) Endpoints() (all []engine.Endpoint) {
	for _, lock := range v {
		all = append(all, engine.Endpoint{Address: lock.Address, Protocol: 5, Network: "unix", Socket: os.DevNull})
	}
	return all
}

// Close doubts a command that wanted a provider after all.
func (vouched) Close(_ context.Context, _ bool, problems diags.Diagnostics) (doubt string) {
	if slices.ContainsFunc(problems, func(d diags.Diagnostic) bool { return strings.Contains(d.Detail, "dial unix "+os.DevNull) }) {
		return "the command has started a provider"
	}
	return ""
}
