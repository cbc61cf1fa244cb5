package static

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
)

// RemoteState is one instance of a terraform_remote_state block.
type RemoteState struct {
	Module *config.Module
	Name   string
	// Address has [Unknown] for a key that is not known. It then stands for all the instances.
	Address string
	// Settings holds the block's arguments, as "backend", "workspace" and "config.bucket".
	// If not even the members of config are known, "config" is [Unknown].
	Settings Settings
}

// Settings holds values as text, with [Unknown] parts. The members of an object are named as "workspaces.name".
type Settings map[string]string

// HasRemoteStates reports whether a module has a terraform_remote_state block.
func HasRemoteStates(m *config.Module) bool {
	for _, r := range m.Resources {
		if r.Type == engine.RemoteStateType {
			return true
		}
	}
	return false
}

// RemoteStates lists the instances in every module that is at hand.
func (r *Root) RemoteStates() (found []RemoteState) {
	r.top.eachInstance(func(*config.Module) bool { return true }, func(m *instance) {
		for _, name := range m.blockNames {
			b := m.blocks[name]
			if b.kind != "data" || b.labels[0] != engine.RemoteStateType {
				continue
			}
			instances := place{instance: m}.repeat(b)
			for i, at := range instances.places {
				read := RemoteState{Module: m.Module, Name: b.labels[1], Address: m.address + name + instances.keyText(i), Settings: Settings{}}
				for _, argument := range []string{"backend", "workspace", "config"} {
					read.Settings.add(at, argument, b.argument(argument))
				}
				for _, inner := range b.nested {
					if inner.kind == "config" { // as it was written before Terraform 0.12
						read.Settings.addBlock(at, "config.", inner)
					}
				}
				found = append(found, read)
			}
		}
	})
	return found
}

// BackendSettings evaluates the root's backend block.
func (r *Root) BackendSettings() Settings {
	settings := Settings{}
	if declared := r.Tree.Root.Backend; declared != nil {
		b := &block{arguments: hcl.Attributes{}}
		b.add(declared.Body)
		settings.addBlock(place{instance: r.top}, "", b)
	}
	return settings
}

func (s Settings) addBlock(at place, prefix string, b *block) {
	for _, name := range slices.Sorted(maps.Keys(b.arguments)) {
		s.add(at, prefix+name, b.argument(name))
	}
	for _, inner := range b.nested {
		s.addBlock(at, prefix+inner.kind+".", inner)
	}
}

// add keeps what is known of a text that is written out in an object. The expression may be nil.
func (s Settings) add(at place, name string, expr hcl.Expression) {
	if expr == nil {
		return
	}
	s.AddValue(name, at.value(expr))
	if object, ok := expr.(*hclsyntax.ObjectConsExpr); ok {
		for _, item := range object.Items {
			if key, known := config.ValueText(at.value(item.KeyExpr)); known {
				s.add(at, name+"."+key, item.ValueExpr)
			}
		}
	} else if _, native := expr.(hclsyntax.Expression); native && s[name] == Unknown && name != "config" {
		s[name] = commonPart(at.textsOf(expr))
	}
}

// AddValue adds a value, or its members.
func (s Settings) AddValue(name string, value cty.Value) {
	if text, known := config.ValueText(value); known {
		s[name] = text
		return
	}
	if !value.IsKnown() {
		s[name] = Unknown
	}
	if !value.IsKnown() || value.IsNull() || !value.CanIterateElements() {
		return
	}
	for key, member := range value.Elements() {
		switch kind := value.Type(); {
		case !kind.IsObjectType() && !kind.IsMapType(): // a block may be a list of one object
			s.AddValue(name, member)
		case name == "":
			s.AddValue(key.AsString(), member)
		default:
			s.AddValue(name+"."+key.AsString(), member)
		}
	}
}

// commonPart gives a text that all of the texts fit, and that is never wholly known.
func commonPart(texts []string) string {
	if len(texts) == 0 {
		return Unknown
	}
	if len(texts) == 1 && slices.Contains([]byte(texts[0]), Unknown[0]) {
		return texts[0]
	}
	start, end := texts[0], texts[0]
	for _, text := range texts {
		for !strings.HasPrefix(text, start) {
			start = start[:len(start)-1]
		}
	}
	for _, text := range texts {
		for !strings.HasSuffix(text[len(start):], end) {
			end = end[1:]
		}
	}
	return start + Unknown + end
}
