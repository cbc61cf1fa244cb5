package all

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/report/pump"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/scratch"
	"github.com/tfrun-sdk/tfrun/roots"
	"github.com/tfrun-sdk/tfrun/state"
	"github.com/tfrun-sdk/tfrun/views"
)

// session is what lasts from the start of one command to its end.
type session struct {
	operation string
	// host has an absolute Dir.
	host    command.Host
	options Options
	secret  SecretSource
	events  *pump.Pump

	destroy, detailedExitCode bool
	runID                     string
	// plansDigest identifies the saved plans that the command was given, if any.
	plansDigest string
	// revision is that of the plans, if the command only makes them or was given them.
	revision roots.Revision

	// units holds the selected roots and those that lend them outputs, each after its dependencies.
	units     []*unit
	byName    map[string]*unit
	selection roots.Selection
	// scratch is a private folder for plans.
	scratch   *scratch.Dir
	sandboxes sandboxes
	// states holds what [statesBeside] has read, by the root's name.
	states   sync.Map
	warnings diags.Diagnostics
	// declineReason is the approver's, if it gave one.
	declineReason string
}

func newSession(ctx context.Context, operation string, host command.Host, options Options, secret SecretSource) *session {
	host.Dir = folderOf(host)
	host.Env = environ.Or(host.Env)
	options.Vars = withFilesIn(host.Dir, options.Vars)
	if secret == nil {
		secret = secretsIn(host.Env)
	}
	s := &session{operation: operation, host: host, options: options, secret: secret, events: pump.New(ctx, host.View), byName: map[string]*unit{}}
	s.events.Send(views.Version{Meta: views.Meta{Time: time.Now()}})
	return s
}

func folderOf(host command.Host) string {
	dir, _ := filepath.Abs(host.Dir) // if the working directory is gone, the search for roots reports it
	return files.Physical(cmp.Or(dir, host.Dir))
}

// withFilesIn makes the paths of variable files absolute, since each root runs in its own folder.
func withFilesIn(dir string, vars arguments.Vars) arguments.Vars {
	vars = slices.Clone(vars)
	for i, v := range vars {
		if v.Path != "" {
			vars[i].Path = files.Resolve(dir, v.Path)
		}
	}
	return vars
}

// choose selects the roots.
func (s *session) choose(ctx context.Context, filter roots.Filter) error {
	selection, err := List{Host: s.host, Filter: filter, Vars: s.options.Vars}.Run(ctx)
	if err != nil {
		return err
	}
	s.warnings.Add(selection.Warnings...)
	s.selection = selection
	if len(selection.Roots) == 0 {
		s.warnings.Warn("No root is selected", "The change touches none, or all are left out.")
	}
	for _, root := range selection.Roots {
		s.add(ctx, root)
	}
	return nil
}

// open selects the roots, and finds the mistakes that can be seen before anything runs.
func (s *session) open(ctx context.Context, filter roots.Filter) error {
	err := s.choose(ctx, filter)
	if err != nil {
		return err
	}
	if s.destroy {
		s.warnOfDependents(s.selection)
		if err := roots.CheckDestroyOrder(s.roots()); err != nil {
			return err
		}
	}
	if err := checkVariables(s.options.Vars, s.units, s.selection.Others); err != nil {
		return err
	}
	s.scratch, err = scratch.NewGuarded()
	return cmp.Or(err, checkApartAfterInit(ctx, s))
}

func (s *session) add(ctx context.Context, root roots.Root) {
	u := newUnit(newSetup(ctx, root, s.host, s.options.Vars, s.secret), s.events)
	u.watched = s.selection.MayReadMore(root)
	u.outcome.Why = s.selection.Why[root.Name]
	u.host.GuardDefaultWorkspace = !s.destroy
	u.host.OtherStates = func(ctx context.Context) []*state.State { return statesBeside(ctx, s, u) }
	s.units = append(s.units, u)
	s.byName[root.Name] = u
}

// selected returns the roots that are run.
func (s *session) selected() []*unit {
	return slices.DeleteFunc(slices.Clone(s.units), func(u *unit) bool { return u.ReadOnly })
}

// warnOfDependents tells of the roots that stay, and use one that is destroyed.
func (s *session) warnOfDependents(selection roots.Selection) {
	for _, root := range slices.Concat(selection.Roots, selection.Others) {
		for _, name := range root.Dependencies() {
			if selection.Why[root.Name] == "" && selection.Why[name] != "" {
				s.warnings.Warn("A root that stays depends on one that is destroyed", fmt.Sprintf("%s depends on %s, and is not selected.", root.Name, name))
			}
		}
	}
}

// order is the order in which the roots are changed.
func (s *session) order() roots.Order {
	if s.destroy {
		return roots.Reverse
	}
	return roots.Forward
}

// walk calls step for each selected root that is not applied yet, for several at once. A root
// waits for those before it in the order, and is passed over if the step of one of them returned false.
//
// A root that turns out to read another's state gets a second turn, after that one.
func (s *session) walk(ctx context.Context, order roots.Order, step func(*unit) bool) {
	var results sync.Map
	for again := true; again; again = learnReads(ctx, s) {
		s.walkOnce(ctx, order, func(u *unit) bool {
			if result, done := results.Load(u); done {
				return result == true
			}
			succeeded := step(u)
			if u.missed.Load() != nil {
				u.postpone()
				return false
			}
			results.Store(u, succeeded)
			return succeeded
		})
	}
}

func (s *session) walkOnce(ctx context.Context, order roots.Order, step func(*unit) bool) {
	roots.Walk(s.roots(), order, s.options.Jobs, func(i, blocker int) func() bool {
		u := s.units[i]
		if order == roots.Forward || order == roots.ByDependencies {
			u.followsChange = slices.ContainsFunc(u.Dependencies(), func(name string) bool { return s.byName[name].passesChangeOn() })
			u.followsPlan = slices.ContainsFunc(u.Dependencies(), func(name string) bool { return s.byName[name].passesPlanOn() })
		}
		u.passedOver = ""
		switch {
		case u.ReadOnly || u.applied:
		case ctx.Err() != nil:
			u.passedOver = cancelledNote
		case blocker >= 0:
			u.passedOver = fmt.Sprintf("It must follow %s, which did not succeed.", s.units[blocker].Name)
		default:
			return func() bool { return step(u) }
		}
		return func() bool { return u.passedOver == "" }
	})
}

const cancelledNote = "The command was cancelled."
