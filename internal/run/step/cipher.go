package step

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// OpenTofu pulls a state in the clear, and pushes only one that is. So tfrun has it encrypt and decrypt
// a state by pushing to and pulling from a local one, in a folder that has the same encryption block.

// Seal returns a state as the configuration would store it: encrypted, if it has encryption.
func (f Folder) Seal(ctx context.Context, state []byte) ([]byte, error) {
	if !f.Project.Encrypted() || len(state) == 0 {
		return state, nil
	}
	return f.withCipher(ctx, func(scratch engine.Scratch, stored string) ([]byte, error) {
		out, err := scratch.RunWithInput(ctx, f.Edit(engine.StatePush, arguments.Edit{}, false, []string{"-"}).Args, state)
		if err == nil {
			err = out.Err(f.Place())
		}
		if err != nil {
			return nil, err
		}
		return files.Bounds{scratch.Dir}.ReadFile(stored)
	})
}

// Unseal is the reverse of [Folder.Seal]. A state that is in the clear comes back as it is.
func (f Folder) Unseal(ctx context.Context, state []byte) ([]byte, error) {
	if !f.Engine.IsEncryptedState(state) {
		return state, nil
	}
	return f.withCipher(ctx, func(scratch engine.Scratch, stored string) ([]byte, error) {
		if err := os.WriteFile(stored, state, 0o600); err != nil {
			return nil, err
		}
		out, err := scratch.Run(ctx, f.PullState().Args)
		if err != nil {
			return nil, err
		}
		return out.Document(), out.Err(f.Place())
	})
}

func (f Folder) withCipher(ctx context.Context, work func(scratch engine.Scratch, stored string) ([]byte, error)) ([]byte, error) {
	scratch, remove, err := f.StandIn(ctx, f.Project.Root.EncryptionFiles())
	if err != nil {
		return nil, err
	}
	defer remove()
	scratch.Env = scratch.Env.With(engine.EnvWorkspace, engine.DefaultWorkspace)
	return work(scratch, filepath.Join(scratch.Dir, engine.StateFileName))
}

// keyState is a state whose one output is a key. As such it gets the configuration's encryption.
type keyState struct {
	Version int    `json:"version"`
	Serial  int    `json:"serial"`
	Lineage string `json:"lineage"`
	Outputs struct {
		Key struct {
			Value []byte `json:"value"`
			Type  string `json:"type"`
		} `json:"key"`
	} `json:"outputs"`
}

func (f Folder) sealKey(ctx context.Context, key []byte) ([]byte, error) {
	state := keyState{Version: 4, Serial: 1, Lineage: "tfrun"}
	state.Outputs.Key.Value = key
	state.Outputs.Key.Type = "string"
	return f.Seal(ctx, jsontree.Marshal(state))
}

func (f Folder) unsealKey(ctx context.Context, sealed []byte) ([]byte, error) {
	text, err := f.Unseal(ctx, sealed)
	if err != nil {
		return nil, err
	}
	var state keyState
	err = json.Unmarshal(text, &state)
	return state.Outputs.Key.Value, err
}
