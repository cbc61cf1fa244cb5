package plans_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/plans"
)

type object = map[string]any

func planOf(t testing.TB, changes ...object) *plans.Plan {
	t.Helper()
	plan, err := plans.Parse(jsontree.Marshal(object{"format_version": "1.2", "planned_values": object{}, "resource_changes": changes}))
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func changeOf(address, action string, change object) object {
	change["actions"] = strings.Split(action, ",")
	parts := strings.Split(address, ".")
	entry := object{"address": address, "type": parts[len(parts)-2], "change": change}
	if action == "delete" {
		entry["action_reason"] = "delete_because_no_resource_config"
	}
	return entry
}

// sides is a value before and after, with its marks.
type sides struct{ before, after, sensitive, unknown any }

// maker makes values whose every leaf is a word of its own, which tells what happens to it.
type maker struct {
	*rand.Rand
	count int
	// wanted has the words and the names that the digest must have once.
	wanted []string
}

var words = regexp.MustCompile(`(old|new|kept|secret|hidden|unknown)\d+x`)

func (m *maker) word(kind string) string {
	m.count++
	word := fmt.Sprint(kind, m.count, "x")
	if kind != "kept" && kind != "secret" {
		m.wanted = append(m.wanted, word)
	}
	return word
}

// object may have marks only outside a string.
func (m *maker) object(depth int, mayMark bool) sides {
	before, after, sensitive, unknown := object{"name": m.word("kept")}, object{}, object{}, object{}
	after["name"] = before["name"]
	for i := range 1 + m.IntN(4) {
		name := fmt.Sprint("a.", i)
		switch kind := m.IntN(8); {
		case kind == 0:
			before[name] = m.word("old")
		case kind == 1:
			after[name] = m.word("new")
		case kind == 2 && mayMark:
			name = m.word("hidden")
			before[name], after[name], sensitive[name] = m.word("secret"), m.word("secret"), true
		case kind == 3 && mayMark:
			unknown[m.word("unknown")] = true
		default:
			part := m.value(depth-1, mayMark)
			before[name], after[name], sensitive[name], unknown[name] = part.before, part.after, part.sensitive, part.unknown
		}
	}
	return sides{before, after, sensitive, unknown}
}

func (m *maker) value(depth int, mayMark bool) sides {
	kind := m.IntN(7)
	if depth <= 0 {
		kind %= 2
	}
	switch kind {
	case 0:
		word := m.word("kept")
		return sides{before: word, after: word}
	case 1:
		return sides{before: m.word("old"), after: m.word("new")}
	case 2:
		return m.object(depth, mayMark)
	case 3:
		document := m.object(depth, false)
		return sides{before: string(jsontree.Marshal(document.before)), after: string(jsontree.Marshal(document.after))}
	case 4:
		document := m.object(depth, false)
		before, _ := yaml.Marshal(object{"head": "kept", "body": document.before})
		after, _ := yaml.Marshal(object{"head": "kept", "body": document.after})
		return sides{before: string(before), after: string(after)}
	}
	// A list of words, or of the lines of a text.
	before, after := []string{"#!/bin/sh"}, []string{"#!/bin/sh"}
	for range m.IntN(6) {
		switch m.IntN(4) {
		case 0:
			before = append(before, m.word("old"))
		case 1:
			after = append(after, m.word("new"))
		default:
			before = append(before, m.word("kept"))
			after = append(after, before[len(before)-1])
		}
	}
	if kind == 5 {
		return sides{before: before, after: after}
	}
	return sides{before: strings.Join(before, "\n") + "\n", after: strings.Join(after, "\n") + "\n"}
}

// expand gives each address the words of all its edits, but for the lines that are only context.
func expand(d plans.Digest) map[string][]string {
	found := map[string][]string{}
	for _, g := range slices.Concat(d.Groups, d.Unknown) {
		for _, m := range g.Members {
			for _, e := range slices.Concat(g.Edits, m.Edits) {
				changed := slices.DeleteFunc(slices.Clone(e.Lines), func(line string) bool { return line[0] == ' ' })
				found[m.Address] = append(found[m.Address], words.FindAllString(fmt.Sprint(e.Path, string(e.Before), string(e.After), changed), -1)...)
			}
			slices.Sort(found[m.Address])
		}
	}
	return found
}

func TestTheDigestHasEveryChangedLeafOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for round := range 300 {
		var changes []object
		wanted := map[string][]string{}
		for i := range 1 + random.IntN(12) {
			// Equal seeds give like changes.
			m := &maker{Rand: rand.New(rand.NewPCG(uint64(round), random.Uint64N(3)))}
			value := m.object(3, true)
			change := object{"before": value.before, "after": value.after, "before_sensitive": value.sensitive, "after_sensitive": value.sensitive, "after_unknown": value.unknown}
			address := fmt.Sprintf("module.m%d.type%d.name[%d]", random.IntN(2), random.IntN(2), i)
			changes = append(changes, changeOf(address, []string{"update", "update", "delete,create"}[random.IntN(3)], change))
			wanted[address] = slices.Sorted(slices.Values(m.wanted))
		}
		plan := planOf(t, changes...)
		digest := plan.Digest()
		found := expand(digest)
		for address, want := range wanted {
			if !slices.Equal(found[address], want) {
				t.Fatalf("round %d: %s has %v, and not %v, in %s", round, address, found[address], want, jsontree.Marshal(changes))
			}
		}

		var replayed plans.Plan
		stored := jsontree.Marshal(plan)
		if err := json.Unmarshal(stored, &replayed); err != nil || strings.Contains(string(stored), "secret") {
			t.Fatalf("round %d: %v in %s", round, err, stored)
		}
		if again := jsontree.Marshal(replayed.Digest()); string(again) != string(jsontree.Marshal(digest)) {
			t.Fatalf("round %d: from a journal the digest is %s", round, again)
		}
	}
}

func TestGroupsDoNotDependOnSecrets(t *testing.T) {
	digestOf := func(passwords ...string) plans.Digest {
		var changes []object
		for i, password := range passwords {
			marks := object{"password": true}
			value := func(password string) object {
				return object{"password": password, "policy": `{"Token": "known-` + password + `", "Size": ` + fmt.Sprint(len(password)) + `}`}
			}
			changes = append(changes,
				changeOf(fmt.Sprintf("a.updated[%d]", i), "update", object{"before": value("old"), "after": value(password), "before_sensitive": marks, "after_sensitive": marks}),
				changeOf(fmt.Sprintf("a.old[%d]", i), "delete", object{"before": value("same"), "before_sensitive": marks}),
				changeOf(fmt.Sprintf("a.new[%d]", i), "create", object{"after": value(password), "after_sensitive": marks}))
		}
		plan := planOf(t, changes...)
		known := regexp.MustCompile(`known-\w+`)
		for i, c := range plan.Changes {
			plan.Changes[i] = c.MaskEdits(func(text string) string { return known.ReplaceAllString(text, plans.Masked) })
		}
		return plan.Digest()
	}
	equal, different := digestOf("same", "same", "same", "same"), digestOf("same", "same", "same", "else")
	text := string(jsontree.Marshal(different))
	if !reflect.DeepEqual(equal, different) || strings.Contains(text, "known-") || !strings.Contains(text, `"path":"policy.Size"`) {
		t.Errorf("got\n%s\nand\n%s", jsontree.Marshal(equal), text)
	}
}

func TestAnUnusualNewObjectIsSetApart(t *testing.T) {
	var changes []object
	for i := range 20 {
		acl := map[bool]string{false: "private", true: "public-read"}[i == 7]
		changes = append(changes, changeOf(fmt.Sprintf("a.bucket[%d]", i), "create", object{"after": object{"name": fmt.Sprint("b", i), "acl": acl}}))
	}
	changes = append(changes, changeOf("a.former", "delete", object{"before": object{"id": "1", "name": "b3", "acl": "private"}}))
	d := planOf(t, changes...).Digest()
	var got []string
	for _, g := range d.Groups {
		got = append(got, fmt.Sprint(g.Action, len(g.Members), g.Exception, g.Edits[0], g.Members[0].Edits))
	}
	want := []string{`delete1 false acl: - "private" []`, `create19 false acl: + "private" [name: + "b0"]`, `create1 true acl: + "public-read" [name: + "b7"]`}
	if !slices.Equal(got, want) || !slices.Equal(d.Renames, []plans.Rename{{From: "a.former", To: "a.bucket[3]"}}) {
		t.Errorf("got %q, and the renames %v", got, d.Renames)
	}
}
