package state

import (
	"fmt"
	"regexp"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/wildcard"
)

// Filter picks instances by their attributes. The zero Filter picks all of them.
type Filter struct {
	// paths are alternatives: a value at any of them may match.
	paths   [][]selector
	pattern string
}

// ParseFilter reads `PATH=VALUE`, such as `instance_type=t3.*` or `ebs_block_device[*].encrypted=true`.
// PATH is the attribute part of a query, and in VALUE * stands for any text.
func ParseFilter(s string) (Filter, error) {
	// A key in the path can hold an equals sign too.
	parts := filterSyntax.FindStringSubmatch(s)
	if parts == nil {
		return Filter{}, fmt.Errorf("invalid filter %.200q: it is not of the form PATH=VALUE", s)
	}
	path, err := parseSelectors(parts[1])
	if err != nil {
		return Filter{}, fmt.Errorf("invalid filter %.200q: %w", s, err)
	}
	return Filter{[][]selector{path}, parts[2]}, nil
}

var filterSyntax = regexp.MustCompile(`(?s)^((?:[^="]|"(?:[^"\\]|\\.)*")*)=(.*)$`)

// TagFilter picks the instances that have a tag or a label, in any of the attributes where providers keep
// those. In value, * stands for any text.
func TagFilter(key, value string) Filter {
	f := Filter{pattern: value}
	for _, name := range []string{"tags", "tags_all", "labels", "effective_labels", "metadata"} {
		f.paths = append(f.paths, []selector{{glob: name}, {isKey: true, key: StringKey(key)}})
	}
	return f
}

// Picks reports whether the instance has a matching string, number or boolean, or a list with one in it.
func (f Filter) Picks(inst *Instance) bool {
	found := f.paths == nil
	tree := inst.Attributes.tree()
	for _, path := range f.paths {
		walk(tree, path, nil, func(_ Path, part any) {
			_, isObject := part.(map[string]any)
			found = found || !isObject && jsontree.AnyLeaf(part, func(leaf any) bool {
				return leaf != nil && wildcard.Match(f.pattern, fmt.Sprint(leaf))
			})
		})
	}
	return found
}
