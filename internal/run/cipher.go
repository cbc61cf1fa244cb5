package run

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sandbox"
)

// OpenTofu pulls a state in the clear, and pushes only one that is. So tfrun has it encrypt and decrypt
// a state by pushing to and pulling from a local one, in a folder that has the same encryption block.

// seal returns a state as the configuration would store it: encrypted, if it has encryption.
func seal(ctx context.Context, d *driver, state []byte) ([]byte, error) {
	if !d.project.Encrypted() || len(state) == 0 {
		return state, nil
	}
	return withCipher(ctx, d, func(scratch engine.Scratch, stored string) ([]byte, error) {
		out, err := scratch.RunWithInput(ctx, d.PushState("-").Args, state)
		if err == nil {
			err = out.Err(d.place())
		}
		if err != nil {
			return nil, err
		}
		return os.ReadFile(stored)
	})
}

// unseal is the reverse of [seal]. A state that is in the clear comes back as it is.
func unseal(ctx context.Context, d *driver, state []byte) ([]byte, error) {
	if !d.Engine.IsEncryptedState(state) {
		return state, nil
	}
	return withCipher(ctx, d, func(scratch engine.Scratch, stored string) ([]byte, error) {
		if err := os.WriteFile(stored, state, 0o600); err != nil {
			return nil, err
		}
		out, err := scratch.Run(ctx, d.PullState().Args)
		if err != nil {
			return nil, err
		}
		return out.Document(), out.Err(d.place())
	})
}

func withCipher(ctx context.Context, d *driver, work func(scratch engine.Scratch, stored string) ([]byte, error)) ([]byte, error) {
	prefix, err := os.MkdirTemp(d.private, "cipher-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(prefix)
	dir, err := sandbox.WithConfiguration(ctx, prefix, d.host.Dir, d.project.Root.EncryptionFiles())
	if err != nil {
		return nil, err
	}
	scratch := d.scratch(dir)
	scratch.Env = scratch.Env.With(engine.EnvWorkspace, engine.DefaultWorkspace)
	return work(scratch, filepath.Join(dir, engine.StateFileName))
}

// Encrypt is command.State.Encrypt.
func Encrypt(ctx context.Context, host Host, vars arguments.Vars, state []byte) (sealed []byte, err error) {
	_, err = inspect(ctx, host, "state", nil, func(ctx context.Context, s *session) error {
		p, problems, err := open(ctx, s, setup{init: arguments.Init{Vars: vars}}, nil)
		if err := cmp.Or(err, problems.Err()); err != nil {
			return err
		}
		p.VarFiles, err = s.writePrivate(p.variables.Files, "vars")
		if err == nil {
			sealed, err = seal(ctx, s.drive(p), state)
		}
		return err
	})
	return sealed, err
}
