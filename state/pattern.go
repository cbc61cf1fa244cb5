package state

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/sys/wildcard"
)

// selector is one step of a query: a name, which may hold *, or a key in brackets.
type selector struct {
	glob     string
	key      Key
	isKey    bool
	anything bool
}

// namePattern matches a name, and an instance key if key is set.
type namePattern struct {
	glob string
	key  Key
}

// pattern is a parsed query.
type pattern struct {
	// modules may hold "**", which stands for any number of module calls.
	modules []namePattern
	// wholeModule is set when the query ends at a module.
	wholeModule bool
	output      string
	mode        Mode
	typeGlob    string
	resource    namePattern
	path        []selector
}

// selectorSyntax matches `.name`, `[*]`, `[0]` and `["key"]`.
var selectorSyntax = regexp.MustCompile(`^(?:\.([\pL\pN\pM_*-]+)|\[\s*(\*|[0-9]+|"(?:[^"\\]|\\.)*")\s*\])`)

func parseSelectors(s string) ([]selector, error) {
	if len(s) > maxAddressLen {
		return nil, fmt.Errorf("it is longer than %d bytes", maxAddressLen)
	}
	s = strings.TrimSpace(s)
	if s == "" {
		return nil, errors.New("it is empty")
	}
	if s[0] != '[' {
		s = "." + s
	}
	var steps []selector
	for s != "" {
		m := selectorSyntax.FindStringSubmatch(s)
		switch {
		case m == nil && s[0] == '[':
			return nil, errKey
		case m == nil:
			return nil, fmt.Errorf(`%.40q is not a name or a key; write a name with other characters as ["name"]`, s)
		case m[1] != "":
			steps = append(steps, selector{glob: m[1], anything: m[1] == "*"})
		case m[2] == "*":
			steps = append(steps, selector{isKey: true, anything: true})
		default:
			holder, err := parseAddress("t.n[" + m[2] + "]")
			if err != nil {
				return nil, err
			}
			steps = append(steps, selector{isKey: true, key: holder.Key})
		}
		s = s[len(m[0]):]
	}
	return steps, nil
}

func parsePattern(query string) (*pattern, error) {
	steps, err := parseSelectors(query)
	if err != nil {
		return nil, err
	}
	p := &pattern{mode: Managed, path: steps}
	return p, p.takeAddress()
}

// takeAddress moves the steps that name instances out of p.path.
func (p *pattern) takeAddress() error {
	for {
		if p.takeWord("**") {
			p.modules = append(p.modules, namePattern{glob: "**"})
			continue
		}
		if !p.takeWord("module") {
			break
		}
		name := p.takeName()
		if name == "" {
			return errors.New(`"module" must be followed by the name of a module call, or *`)
		}
		p.modules = append(p.modules, namePattern{glob: strings.ReplaceAll(name, "**", "*"), key: p.takeKey()})
	}
	switch {
	case len(p.path) == 0:
		p.wholeModule = true
		return nil
	case p.takeWord("output"):
		if len(p.modules) > 0 {
			return errors.New("only the outputs of the root module can be queried")
		}
		p.output = p.takeName()
		if p.output == "" {
			return errors.New(`"output" must be followed by a name, or *`)
		}
		return nil
	case p.takeWord("data"):
		p.mode = Data
	default:
		p.takeWord("resource")
	}
	p.typeGlob = p.takeName()
	p.resource.glob = "*"
	if len(p.path) > 0 {
		p.resource.glob = p.takeName()
	}
	if p.typeGlob == "" || p.resource.glob == "" {
		return errors.New("a resource needs a type and a name, as in aws_instance.web or aws_instance.*")
	}
	// Terraform 0.11 wrote keys as web.0 and web.*, and no attribute has such a name.
	if len(p.path) > 0 && (p.path[0].glob == "*" || isCount(p.path[0].glob)) {
		if index, err := strconv.Atoi(p.takeName()); err == nil {
			p.resource.key = IntKey(index)
		}
		return nil
	}
	p.resource.key = p.takeKey()
	return nil
}

func (p *pattern) takeWord(word string) bool {
	return len(p.path) > 0 && p.path[0].glob == word && p.takeName() != ""
}

func (p *pattern) takeName() (name string) {
	if len(p.path) > 0 && !p.path[0].isKey {
		name, p.path = p.path[0].glob, p.path[1:]
	}
	return name
}

func (p *pattern) takeKey() (key Key) {
	if len(p.path) > 0 && p.path[0].isKey {
		key, p.path = p.path[0].key, p.path[1:]
	}
	return key
}

func (p *pattern) matchesResource(addr Address) bool {
	if p.output != "" {
		return false
	}
	if !p.wholeModule && (addr.Mode != p.mode || !wildcard.Match(p.typeGlob, addr.Type) || !wildcard.Match(p.resource.glob, addr.Name)) {
		return false
	}
	// reached[i] says that the patterns so far can cover exactly the first i module calls.
	steps := addr.Module.Steps()
	reached := make([]bool, len(steps)+1)
	reached[0] = true
	for _, m := range p.modules {
		if m.glob == "**" {
			for i := range steps {
				reached[i+1] = reached[i+1] || reached[i]
			}
			continue
		}
		for i := len(steps) - 1; i >= 0; i-- {
			reached[i+1] = reached[i] && wildcard.Match(m.glob, steps[i].Name) && (m.key.IsZero() || m.key == steps[i].Key)
		}
		reached[0] = false
	}
	for i, ok := range reached {
		if ok && (p.wholeModule || i == len(steps)) {
			return true
		}
	}
	return false
}

// instances returns the current instances that the pattern names, in address order.
func (p *pattern) instances(s *State) []*Instance {
	var found []*Instance
	for _, r := range s.Resources {
		if !p.matchesResource(r.Address) {
			continue
		}
		for _, inst := range r.Instances {
			want, have := p.resource.key, inst.Address.Key
			// Before 0.12, count = 1 left no index.
			sameKey := want.IsZero() || want == have || want == IntKey(0) && have.IsZero() && inst.Attributes.isFlat()
			if sameKey && inst.Deposed == "" {
				found = append(found, inst)
			}
		}
	}
	return found
}
