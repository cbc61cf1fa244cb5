package views

import (
	"context"
	"reflect"
	"slices"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// The statuses that only a root has. They never end a stream.
const (
	// Skipped is for a root that was not run.
	Skipped Status = "skipped"
	// Deferred is for one that cannot be planned until the roots before it are applied. That is no failure.
	Deferred Status = "deferred"
)

// RootResult is how one root of many has fared.
type RootResult struct {
	// Name is Dir, with "@" and the variant if the folder has several.
	Name string `json:"name"`
	// Dir is relative to the command's folder, with forward slashes.
	Dir string `json:"dir"`
	// Why says why the root was selected.
	Why string `json:"why,omitempty"`
	// Status is Skipped or Deferred, or else that of the root's run.
	Status Status `json:"status"`
	// Provisional says that the plan rests on values that do not exist yet. It is never applied.
	Provisional bool `json:"provisional,omitempty"`
	// NeedsApproval says that an approval of this plan cannot be expected to cover the one that will be applied.
	NeedsApproval bool `json:"needs_approval,omitempty"`
	// Note says why the root is provisional, deferred, skipped or declined.
	Note string `json:"note,omitempty"`
	// Result is that of the root's latest run, or nil if it had none.
	Result *Result `json:"result,omitempty"`
}

// RootStarted opens a run of one root, in a command over many. Its events follow, among
// those of other roots, each with Meta.Root set.
type RootStarted struct {
	Meta
	// Operation is such as "plan", "apply" or "destroy".
	Operation   string
	Provisional bool
}

// RootFinished closes a root's run, in place of [Finished], or says why the root is not run.
// A root's last one is its outcome.
type RootFinished struct {
	Meta
	Result RootResult
}

func (e RootStarted) wire(m *message) {
	m.Type = "root_started"
	m.Message = e.Root + ": starting " + e.Operation
	m.Operation = e.Operation
	m.Provisional = e.Provisional
}

func (e RootFinished) wire(m *message) {
	m.Type = "root_finished"
	m.Message = e.Root + ": " + string(e.Result.Status)
	m.RootResult = &e.Result
}

// ForRoot returns the event as one of that root. An empty name makes it no root's.
func ForRoot(event Event, root string) Event {
	meta := event.Header()
	if end := len(meta.Raw) - 1; meta.Root == "" && root != "" && end > 1 && meta.Raw[end] == '}' {
		meta.Raw = slices.Concat(meta.Raw[:end], []byte(`,"root":`), jsontree.Marshal(root), []byte("}"))
	}
	meta.Root = root
	// Every event is a struct that embeds Meta.
	copied := reflect.New(reflect.TypeOf(event)).Elem()
	copied.Set(reflect.ValueOf(event))
	copied.FieldByName("Meta").Set(reflect.ValueOf(meta))
	return copied.Interface().(Event)
}

// PerRoot lets a view that serves one run at a time serve a command over many roots. It asks
// for a view at the start of each run of a root, and gives it that run as if it were the only
// one: from [Version] to [Finished]. The events that belong to no root are dropped.
func PerRoot(open func(RootStarted) View) View {
	running := map[string]View{}
	return Func(func(ctx context.Context, event Event) error {
		root := event.Header().Root
		view := running[root]
		switch e := event.(type) {
		case RootStarted:
			running[root] = open(e)
			return nil
		case RootFinished:
			delete(running, root)
			if view == nil || e.Result.Result == nil {
				return nil
			}
			result := *e.Result.Result
			if e.Result.Provisional { // the view has no other way to know
				result.Diagnostics = slices.Clip(result.Diagnostics)
				result.Diagnostics.Warn("The plan is provisional", e.Result.Note)
			}
			return view.Render(ctx, Finished{Meta: Meta{Time: e.Time}, Result: result})
		}
		if view == nil {
			return nil
		}
		return view.Render(ctx, ForRoot(event, ""))
	})
}
