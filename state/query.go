package state

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/sys/wildcard"
)

// Match is one value that a query found.
type Match struct {
	// Address is the instance's. It is zero for an output.
	Address Address
	// Output is the output's name, or empty for an instance.
	Output string
	// Path leads from the instance's attributes, or the output, to Value. It ends early, at a sensitive value, where a
	// wildcard would give away that value's keys.
	Path  Path
	Value Value
}

// Owner returns the instance's address, or `output.NAME`.
func (m Match) Owner() string {
	if m.Output != "" {
		return "output." + m.Output
	}
	return m.Address.String()
}

// String returns where the value lies, as a query.
func (m Match) String() string {
	path := m.Path.String()
	if path != "" && path[0] != '[' {
		path = "." + path
	}
	return m.Owner() + path
}

// Matches are in address order, and within an instance in the order of their paths.
type Matches []Match

// Decode fills the slice that target points to with one element for each match, as [Value.Decode] does. The shape of
// the result never depends on how many there are; [Matches.One] decodes a single value.
func (ms Matches) Decode(target any) error {
	ptr := reflect.ValueOf(target)
	if ptr.Kind() != reflect.Pointer || ptr.IsNil() || ptr.Elem().Kind() != reflect.Slice {
		return fmt.Errorf("matches decode into a pointer to a slice, not %T; Matches.One decodes a single value", target)
	}
	list := reflect.MakeSlice(ptr.Elem().Type(), len(ms), len(ms))
	for i, m := range ms {
		if err := m.Value.Decode(list.Index(i).Addr().Interface()); err != nil {
			return fmt.Errorf("%s: %w", m, err)
		}
	}
	ptr.Elem().Set(list)
	return nil
}

// One decodes the only match into target, as [Value.Decode] does. Any other number of matches is an error.
func (ms Matches) One(target any) error {
	if len(ms) != 1 {
		return fmt.Errorf("one value is wanted, but the query matches %d", len(ms))
	}
	if err := ms[0].Value.Decode(target); err != nil {
		return fmt.Errorf("%s: %w", ms[0], err)
	}
	return nil
}

// Query returns what the first matching query finds; the others are fallbacks. If none matches, the error is a
// [*NoMatchError]. A query that finds only nulls gives way to a later one that finds a value.
//
// A query names current instances, or an output, and then a path into each:
//
//	module.masters.aws_instance.master[*].private_ip
//	module.*.aws_instance.web["a"].tags["kubernetes.io/role"]
//	**.aws_*.*.id       in any module at any depth
//	module.masters      every instance in it, with all its attributes
//	output.ips[0]
//
// In a name, * stands for any text. A key that is [*], or left out, matches every instance.
func (s *State) Query(queries ...string) (Matches, error) {
	if len(queries) == 0 {
		return nil, errors.New("no query is given; ** matches every instance")
	}
	patterns, err := parsePatterns(queries)
	if err != nil {
		return nil, err
	}
	var nulls Matches
	for _, p := range patterns {
		var found Matches
		for _, root := range p.roots(s) {
			found = root.descend(p.path, found)
		}
		if slices.ContainsFunc(found, func(m Match) bool { return !m.Value.IsNull() }) {
			return found, nil
		}
		if nulls == nil {
			nulls = found
		}
	}
	if nulls != nil {
		return nulls, nil
	}
	return nil, s.noMatch(queries, patterns)
}

// parsePatterns checks every query, so a mistake in a fallback shows before the day that it is needed.
func parsePatterns(queries []string) ([]*pattern, error) {
	patterns := make([]*pattern, len(queries))
	for i, query := range queries {
		p, err := parsePattern(query)
		if err != nil {
			return nil, fmt.Errorf("invalid query %.200q: %w", query, err)
		}
		patterns[i] = p
	}
	return patterns, nil
}

// roots returns the whole instances or outputs that the pattern names.
func (p *pattern) roots(s *State) Matches {
	var roots Matches
	if p.output != "" {
		for _, name := range slices.Sorted(maps.Keys(s.Outputs)) {
			if wildcard.Match(p.output, name) {
				roots = append(roots, Match{Output: name, Value: s.Outputs[name]})
			}
		}
	}
	for _, inst := range p.instances(s) {
		roots = append(roots, Match{Address: inst.Address, Value: inst.Attributes})
	}
	return roots
}

// descend appends what lies at steps within m, which is a whole instance or output.
func (m Match) descend(steps []selector, found Matches) Matches {
	if len(steps) == 0 {
		return append(found, m)
	}
	walk(m.Value.tree(), steps, nil, func(path Path, tree any) {
		match := m
		match.Value = m.Value.part(path, tree)
		match.Path = slices.Clone(path)
		for i, step := range steps {
			if step.isWild() && m.Value.hides(path[:i]) {
				match.Path = match.Path[:i]
				break
			}
		}
		found = append(found, match)
	})
	return found
}

func (s selector) isWild() bool { return s.anything || strings.Contains(s.glob, "*") }

// walk visits each part of tree that steps select. visit must not keep path.
func walk(tree any, steps []selector, path Path, visit func(Path, any)) {
	if len(steps) == 0 {
		visit(path, tree)
		return
	}
	step := steps[0]
	// As in HCL, [0], ["0"] and .0 are the same step.
	name := step.glob
	if index, ok := step.key.AsInt(); ok {
		name = strconv.Itoa(index)
	} else if step.isKey {
		name, _ = step.key.AsString()
	}
	switch node := tree.(type) {
	case map[string]any:
		names := []string{name}
		if step.isWild() {
			names = slices.DeleteFunc(slices.Sorted(maps.Keys(node)), func(n string) bool { return !step.anything && !wildcard.Match(step.glob, n) })
		}
		for _, name := range names {
			if child, ok := node[name]; ok {
				walk(child, steps[1:], append(path, StringKey(name)), visit)
			}
		}
	case []any:
		index, err := strconv.Atoi(name)
		for i, child := range node {
			if step.anything || err == nil && i == index {
				walk(child, steps[1:], append(path, IntKey(i)), visit)
			}
		}
	}
}
