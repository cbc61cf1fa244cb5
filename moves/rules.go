package moves

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfrun-sdk/tfrun/state"
)

// Move gives an object a new address.
type Move struct {
	From state.Address `json:"from"`
	To   state.Address `json:"to"`
}

// ParseMove reads `FROM=TO`.
func ParseMove(s string) (Move, error) {
	// A key can hold an equals sign too.
	split := regexp.MustCompile(`^((?:[^="]|"(?:[^"\\]|\\.)*")*)=(.*)$`).FindStringSubmatch(s)
	if split == nil {
		return Move{}, fmt.Errorf("%.200q is not of the form FROM=TO", s)
	}
	from, err := state.ParseAddress(split[1])
	if err != nil {
		return Move{}, err
	}
	to, err := state.ParseAddress(split[2])
	return Move{From: from, To: to}, err
}

// ignoreRule names attributes that may differ between a deletion and its creation.
type ignoreRule struct {
	typeGlob string
	// path leaves lists out: a rule covers every element.
	path []string
}

var typePrefix = regexp.MustCompile(`^([\w*-]+):(.*)$`)

func parseIgnore(text string) (ignoreRule, error) {
	rule := ignoreRule{typeGlob: "*"}
	attribute := text
	if m := typePrefix.FindStringSubmatch(text); m != nil {
		rule.typeGlob, attribute = m[1], m[2]
	}
	invalid := fmt.Errorf(`%.200q is not a rule such as tags, aws_instance:tags["Name"] or aws_*:ingress[*].description`, text)
	traversal, problems := hclsyntax.ParseTraversalPartial([]byte(attribute), "", hcl.InitialPos)
	if problems.HasErrors() {
		return rule, invalid
	}
	var whole bool
	if rule.path, whole = namesIn(traversal); !whole {
		return rule, fmt.Errorf("%w: the elements of a set have no order, so write [*] in place of an index", invalid)
	}
	return rule, nil
}

// namesIn gives the attribute names and string keys of a path. It stops at an index, and then reports false.
func namesIn(traversal hcl.Traversal) (names []string, whole bool) {
	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			names = append(names, step.Name)
		case hcl.TraverseAttr:
			names = append(names, step.Name)
		case hcl.TraverseIndex:
			if step.Key.Type() != cty.String {
				return names, false
			}
			names = append(names, step.Key.AsString())
		}
	}
	return names, true
}

// ignoredPaths returns the paths that the rules leave out of a resource type.
func ignoredPaths(rules []ignoreRule, resourceType string) [][]string {
	var paths [][]string
	for _, rule := range rules {
		if ok, _ := path.Match(rule.typeGlob, resourceType); ok {
			paths = append(paths, rule.path)
		}
	}
	return paths
}

// expandPins turns pins of modules and resources into pairs of instances, from where each is stored. A pin of an
// instance wins over a wider one.
func expandPins(pins []Move, first *snapshot) (map[state.Address]state.Address, error) {
	pairs := map[state.Address]state.Address{}
	taken := map[state.Address]bool{}
	isExact := func(pin Move) bool { return first.stored[pin.From] != nil || first.planned[pin.From].hasObject() }
	narrowFirst := slices.Clone(pins)
	slices.SortStableFunc(narrowFirst, func(a, b Move) int { return len(b.From.String()) - len(a.From.String()) })
	for _, pin := range narrowFirst {
		if pin.From.IsModule() != pin.To.IsModule() || pin.From.Type != pin.To.Type || pin.From == pin.To {
			return nil, fmt.Errorf("cannot pin %s to %s: they must be two modules, or two resources of one type", pin.From, pin.To)
		}
		used := false
		for _, c := range first.changes {
			from := c.stored
			if !pin.From.Contains(from) {
				from = c.address
			}
			if !c.hasObject() || !pin.From.Contains(from) {
				continue
			}
			to := retarget(from, pin)
			_, paired := pairs[c.stored]
			switch {
			case (paired || taken[to]) && isExact(pin):
				return nil, fmt.Errorf("cannot pin %s to %s: another pin has one of them", pin.From, pin.To)
			case paired || taken[to]:
				used = true
			case first.planned[to].isDeclared():
				pairs[c.stored] = to
				taken[to] = true
				used = true
			}
		}
		if !used {
			return nil, fmt.Errorf("cannot pin %s to %s: the state must have the first, and the configuration the second", pin.From, pin.To)
		}
	}
	return pairs, nil
}

// retarget gives the address that a pin, which contains from, sends it to.
func retarget(from state.Address, pin Move) state.Address {
	if pin.From.IsModule() {
		from.Module = pin.To.Module + state.ModulePath(strings.TrimPrefix(string(from.Module), string(pin.From.Module)))
		return from
	}
	to := pin.To
	if pin.From.Key.IsZero() && to.Key.IsZero() {
		to.Key = from.Key
	}
	return to
}
