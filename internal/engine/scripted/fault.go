package scripted

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// ErrorLine is an error in the engine's stream. The address may be empty.
func ErrorLine(summary, detail, address string) string {
	diagnostic := map[string]string{"severity": "error", "summary": summary, "detail": detail, "address": address}
	return fmt.Sprintf("%s\n", jsontree.Marshal(map[string]any{"@level": "error", "@message": "Error: " + summary, "type": "diagnostic", "diagnostic": diagnostic}))
}

// WithHeldLock returns a script in which the first plan or apply finds the state locked. The next one goes as recorded.
func (s Script) WithHeldLock(id, who string) (Script, error) {
	i := slices.IndexFunc(s.Calls, func(c Call) bool { return c.Command == "apply" || strings.HasPrefix(c.Command, "plan") })
	if i < 0 {
		return s, errors.New("it has no plan and no apply")
	}
	detail := fmt.Sprintf("Error message: already locked\nLock Info:\n  ID: %s\n  Operation: OperationTypeApply\n  Who: %s\n", id, who)
	refused := Call{Command: s.Calls[i].Command, Stdout: []string{ErrorLine("Error acquiring the state lock", detail, "")}, Status: 1}
	s.Calls = slices.Insert(slices.Clone(s.Calls), i, refused)
	return s, nil
}

// progress is what matters here of a line in an apply's stream.
type progress struct {
	Type string
	Hook struct {
		Resource struct{ Addr string }
		Action   string
	}
}

func readProgress(line string) (p progress) {
	_ = json.Unmarshal([]byte(line), &p) // any other line tells of no resource
	return p
}

// completion finds the first apply that completes an operation on the address, and the line that says so.
func (s Script) completion(address string) (call, line int, err error) {
	for i, c := range s.Calls {
		line := slices.IndexFunc(c.Stdout, func(line string) bool {
			p := readProgress(line)
			return p.Type == "apply_complete" && p.Hook.Resource.Addr == address
		})
		if c.Command == "apply" && line >= 0 {
			return i, line, nil
		}
	}
	return 0, 0, fmt.Errorf("it has no apply that changes %s", address)
}

// WithKill returns a script that ends with the engine's death just after it has changed the address. It has saved nothing by then.
func (s Script) WithKill(address string) (Script, error) {
	i, line, err := s.completion(address)
	if err != nil {
		return s, err
	}
	prior, err := s.stateBefore(i)
	return s.endWith(i, Call{Command: "apply", Stdout: s.Calls[i].Stdout[:line+1], Status: Killed, State: prior}), err
}

// WithFailure returns a script that ends with an apply in which the address fails. What was
// under way by then is finished and saved, and nothing else begins.
func (s Script) WithFailure(address, message string) (Script, error) {
	i, at, err := s.completion(address)
	if err != nil {
		return s, err
	}
	apply := s.Calls[i]
	failed := Call{Command: "apply", Status: 1, Files: maps.Clone(apply.Files)}
	underWay, done := map[string]bool{}, map[string][]string{}
	for n, line := range apply.Stdout {
		p := readProgress(line)
		subject := p.Hook.Resource.Addr
		switch {
		case n == at:
			line = strings.Replace(line, `"apply_complete"`, `"apply_errored"`, 1)
			underWay[subject] = false
		case n > at && !underWay[subject]:
			continue
		case p.Type == "apply_start":
			underWay[subject] = true
		case p.Type == "apply_complete":
			underWay[subject] = false
			done[subject] = append(done[subject], p.Hook.Action)
		}
		failed.Stdout = append(failed.Stdout, line)
	}
	failed.Stdout = append(failed.Stdout, ErrorLine(message, "", address))

	prior, err := s.stateBefore(i)
	if err != nil {
		return s, err
	}
	failed.State, err = partOf(prior, apply.State, done)
	for name := range failed.Files {
		if strings.HasSuffix(name, engine.StateFileName) && !strings.HasPrefix(name, engine.DefaultDataDir+"/") {
			failed.Files[name] = failed.State
		}
	}
	return s.endWith(i, failed), err
}

// endWith replaces the apply at index i. Of the later calls only the reading of its plan still holds.
func (s Script) endWith(i int, apply Call) Script {
	var calls []Call
	for n, call := range s.Calls {
		if n < i && call.Command != pullState || strings.HasPrefix(call.Command, "show") {
			calls = append(calls, call)
		}
	}
	s.Calls = append(calls, apply, Call{Command: pullState, Stdout: []string{string(apply.State)}})
	return s
}

// stateBefore returns the state in the last plan before the call at index i.
func (s Script) stateBefore(i int) ([]byte, error) {
	for _, call := range slices.Backward(s.Calls[:i]) {
		if call.Plan != nil {
			file, err := planfile.Parse(call.Plan)
			if err != nil {
				return nil, err
			}
			return file.PriorState()
		}
	}
	return nil, errors.New("it lacks the plan of its apply")
}

// partOf returns the state between two others in which only the actions that are done, by address, have happened.
func partOf(before, after []byte, done map[string][]string) ([]byte, error) {
	var prior, final map[string]any
	if err := cmp.Or(jsontree.Decode(before, &prior), jsontree.Decode(after, &final)); err != nil {
		return nil, fmt.Errorf("it lacks the state after its apply: %w", err)
	}
	untouched := resourcesWith(prior, func(address string) bool { return done[address] == nil })
	written := resourcesWith(final, func(address string) bool {
		return slices.ContainsFunc(done[address], func(action string) bool { return action != "delete" })
	})
	for address, resource := range written {
		if other, found := untouched[address]; found {
			resource["instances"] = append(resource["instances"].([]any), other["instances"].([]any)...)
		}
		untouched[address] = resource
	}
	final["resources"] = slices.AppendSeq([]map[string]any{}, maps.Values(untouched))
	final["outputs"] = prior["outputs"]
	return jsontree.Marshal(final), nil
}

// resourcesWith returns a state's resources by their addresses, with only the instances to keep.
func resourcesWith(state map[string]any, keep func(address string) bool) map[string]map[string]any {
	kept := map[string]map[string]any{}
	resources, _ := state["resources"].([]any)
	for _, entry := range resources {
		resource, _ := entry.(map[string]any)
		address := fmt.Sprint(resource["type"], ".", resource["name"])
		if resource["mode"] == "data" {
			address = "data." + address
		}
		if module, found := resource["module"]; found {
			address = fmt.Sprint(module, ".", address)
		}
		instances, _ := resource["instances"].([]any)
		instances = slices.DeleteFunc(instances, func(entry any) bool {
			instance, _ := entry.(map[string]any)
			if key, found := instance["index_key"]; found {
				return !keep(fmt.Sprintf("%s[%s]", address, jsontree.Marshal(key)))
			}
			return !keep(address)
		})
		if len(instances) > 0 {
			resource["instances"] = instances
			kept[address] = resource
		}
	}
	return kept
}
