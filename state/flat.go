package state

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

const (
	// maxFlatDepth bounds how many dots of a key are examined. What lies deeper stays in the key.
	maxFlatDepth = 64
	// maxFlatGaps bounds how many absent elements a list's count can add.
	maxFlatGaps = 32
)

// expandFlat nests attributes stored as `ports.#`, `ports.0` and `tags.%`, `tags.Name`. It accepts anything.
func expandFlat(flat map[string]string) Value {
	return Value{raw: encode(flatMembers(flat, false, 0)), form: flatForm}
}

// flatMembers splits one level. The names of attributes and elements end at the first dot. A map's key can contain
// dots, so it ends only where a count shows that a collection starts.
func flatMembers(flat map[string]string, isMap bool, depth int) map[string]any {
	members := make(map[string]any, len(flat))
	groups := map[string]map[string]string{}
	for key, value := range flat {
		name, rest, nested := strings.Cut(key, ".")
		if isMap && nested {
			name, rest, nested = cutAtCollection(flat, key)
		}
		if !nested || depth >= maxFlatDepth {
			members[key] = value
			continue
		}
		if groups[name] == nil {
			groups[name] = map[string]string{}
		}
		groups[name][rest] = value
	}
	for name, group := range groups {
		if scalar, taken := flat[name]; taken && scalar != "" {
			for rest, value := range group {
				members[name+"."+rest] = value
			}
			continue
		}
		members[name] = flatCollection(group, depth+1)
	}
	return members
}

func cutAtCollection(flat map[string]string, key string) (name, rest string, found bool) {
	for end, dots := 0, 0; dots < maxFlatDepth; dots++ {
		i := strings.IndexByte(key[end:], '.')
		if i < 0 {
			break
		}
		end += i + 1
		if isCount(flat[key[:end]+"#"]) || isCount(flat[key[:end]+"%"]) {
			return key[:end-1], key[end:], true
		}
	}
	return "", "", false
}

func isCount(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

// flatCollection takes the keys under one name, and consumes them.
func flatCollection(flat map[string]string, depth int) any {
	if _, ok := flat["%"]; ok {
		delete(flat, "%")
		// A map that formats 1 and 2 counted with # can keep that count beside the new one.
		if isCount(flat["#"]) {
			delete(flat, "#")
		}
		return flatMembers(flat, true, depth)
	}
	count, counted := flat["#"]
	delete(flat, "#")
	for key := range flat {
		if name, _, _ := strings.Cut(key, "."); !isElementKey(name) {
			// Formats 1 and 2 count maps with # too. With no count at all, this is a block.
			return flatMembers(flat, counted, depth)
		}
	}
	return flatList(flatMembers(flat, false, depth), count)
}

// isElementKey accepts a list's index and a set's hash, which is marked with ~ if it was computed late.
func isElementKey(name string) bool { return isCount(strings.TrimLeft(name, "~-")) }

func flatList(members map[string]any, storedCount string) []any {
	if count, err := strconv.Atoi(storedCount); err == nil && count >= 0 && count <= len(members)+maxFlatGaps {
		list := make([]any, count)
		found := 0
		for i := range list {
			if v, ok := members[strconv.Itoa(i)]; ok {
				list[i] = v
				found++
			}
		}
		// Elements past the count are left over from a longer list, and an empty block leaves a gap.
		if found == count || found == len(members) {
			return list
		}
	}
	list := make([]any, 0, len(members))
	byNumber := func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }
	for _, key := range slices.SortedFunc(maps.Keys(members), byNumber) {
		list = append(list, members[key])
	}
	return list
}
