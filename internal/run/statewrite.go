package run

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/report"
)

// ReplaceState gives the backend a new state, under its lock. The engine refuses one of another lineage, or one
// whose serial is not above the present one's.
func ReplaceState(ctx context.Context, host Host, options arguments.Init, text []byte) error {
	_, err := inspect(ctx, host, "state", options.Validate(), func(ctx context.Context, s *session) error {
		p, err := prepare(ctx, s, setup{init: options})
		if err != nil {
			return err
		}
		path := filepath.Join(s.private, engine.StateFileName)
		if err := os.WriteFile(path, text, 0o600); err != nil {
			return err
		}
		_, err = s.drive(p).call(ctx, p.PushState(path))
		return err
	})
	return err
}

// LockState takes the state's lock, and keeps it until release is called or the host ends.
func LockState(ctx context.Context, host Host, options arguments.Init) (release func() error, err error) {
	_, err = inspect(ctx, host, "state", options.Validate(), func(ctx context.Context, s *session) error {
		p, err := prepare(ctx, s, setup{init: options})
		if err != nil {
			return err
		}
		d := s.drive(p)
		text, pullErr := pullState(ctx, d)
		current, err := ParseState(text)
		if err := cmp.Or(pullErr, err); err != nil {
			return err
		}
		instances := current.Instances()
		if len(instances) == 0 {
			return report.InvalidArguments("The state cannot be locked", "It has no resource, and the engine has no command that holds the lock of such a state.")
		}
		hold := d.callOf(d.HoldLock(instances[0].Provider.Source), d.environment(d.env))
		var out engine.Output
		release, out, err = d.Engine.Hold(ctx, hold, s.private)
		return cmp.Or(err, out.Err(d.place()))
	})
	if err != nil && release != nil {
		return nil, errors.Join(err, release())
	}
	return release, err
}
