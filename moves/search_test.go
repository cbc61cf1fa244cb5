package moves

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/tfrun-sdk/tfrun/internal/engine/planjson"
	"github.com/tfrun-sdk/tfrun/state"
)

type m = map[string]any

func address(s string) state.Address {
	a, err := state.ParseAddress(s)
	if err != nil {
		panic(err)
	}
	return a
}

// world is a model of the engine, fast enough for thousands of refactorings. Real engines run the same kinds in
// find_test.go.
type world struct {
	stored map[state.Address]m
	// wanted is in dependency order.
	wanted []declared
}

type declared struct {
	address   state.Address
	arguments m
	// parent is the instance whose id is the argument "parent".
	parent state.Address
}

func (w world) document(blocks, commands []Move) ([]byte, error) {
	objects, previous := maps.Clone(w.stored), map[state.Address]state.Address{}
	// A block for a module or a resource moves each of its instances.
	var instances []Move
	for _, block := range blocks {
		if objects[block.From] != nil {
			instances = append(instances, block)
			continue
		}
		for addr := range objects {
			if block.From.Contains(addr) {
				instances = append(instances, Move{addr, retarget(addr, block)})
			}
		}
	}
	for i, move := range slices.Concat(commands, instances) {
		if objects[move.From] == nil || objects[move.To] != nil {
			return nil, fmt.Errorf("%v is impossible", move)
		}
		if i >= len(commands) {
			if slices.ContainsFunc(w.wanted, func(d declared) bool { return d.address == move.From }) {
				return nil, fmt.Errorf("%s still exists", move.From)
			}
			previous[move.To] = move.From
		}
		objects[move.To] = objects[move.From]
		delete(objects, move.From)
	}
	var changes []m
	ids, resources := map[state.Address]any{}, map[string]m{}
	for _, d := range w.wanted {
		before, after, unknowns := objects[d.address], maps.Clone(d.arguments), m{}
		delete(objects, d.address)
		if id := ids[d.parent]; id != nil {
			after["parent"] = id
		} else if !d.parent.IsModule() {
			unknowns["parent"] = true
		}
		after["id"] = before["id"]
		actions := []string{"no-op"}
		if before == nil || len(unknowns) > 0 || encode(before) != encode(after) {
			actions, unknowns["id"] = []string{"delete", "create"}, true
			delete(after, "id")
		}
		if before == nil {
			actions = actions[1:]
		}
		ids[d.address] = after["id"]
		resources[planjson.BlockOf(d.address)] = m{"address": planjson.BlockOf(d.address), "expressions": m{"parent": m{"references": []string{"var.parent"}}}}
		changes = append(changes, m{"address": d.address, "previous_address": previous[d.address],
			"change": m{"actions": actions, "before": before, "after": after, "after_unknown": unknowns}})
	}
	for addr, before := range objects {
		changes = append(changes, m{"address": addr, "change": m{"actions": []string{"delete"}, "before": before}})
	}
	return json.Marshal(m{"resource_changes": changes, "configuration": m{"root_module": m{"resources": slices.Collect(maps.Values(resources))}}})
}

func (w world) plan(blocks, commands []Move) (*snapshot, error) {
	document, err := w.document(blocks, commands)
	if err != nil {
		return nil, err
	}
	return parseSnapshot(document)
}

func (w world) search(ignore []string, pins ...Move) (*search, error) {
	var rules []ignoreRule
	for _, text := range ignore {
		rule, err := parseIgnore(text)
		if err != nil {
			return nil, err
		}
		rules = append(rules, rule)
	}
	first, err := w.plan(nil, nil)
	if err != nil {
		return nil, err
	}
	s, err := newSearch(first, rules, pins)
	if err != nil {
		return nil, err
	}
	return s, s.run(w.plan, false)
}

func TestRandomRefactoringsNeverPairWrongly(t *testing.T) {
	layouts := []string{`t.%s[%[2]d]`, `t.%s_new[%[2]d]`, `t.%s["k%[2]d"]`, `t.%s%[2]d`, `module.m.t.%s[%[2]d]`, `module.m["k%[2]d"].t.%[1]s`}
	rapid.Check(t, func(t *rapid.T) {
		// Each item is a chain of three objects, of which only the first has a name. Items of one name are twins.
		names := rapid.SliceOfN(rapid.IntRange(0, 12), 1, 8).Draw(t, "names")
		oldLayout, newLayout := rapid.SampledFrom(layouts).Draw(t, "from"), rapid.SampledFrom(layouts).Draw(t, "to")
		var order []int
		for item := range names {
			if rapid.IntRange(0, 4).Draw(t, "keep") > 0 {
				order = append(order, item)
			}
		}
		for item := range rapid.IntRange(0, 2).Draw(t, "added") {
			order = append(order, 100+item)
		}
		order = rapid.Permutation(order).Draw(t, "order")

		w, truth, itemOf := world{stored: map[state.Address]m{}}, map[state.Address]state.Address{}, map[state.Address]int{}
		at := func(layout string, level, index int) state.Address {
			return address(fmt.Sprintf(layout, string(rune('a'+level)), index))
		}
		for level := range 3 {
			for item, name := range names {
				o := m{"id": fmt.Sprint(level, "-", item), "name": fmt.Sprint("n", name)}
				if level > 0 {
					o["name"], o["parent"] = "same", fmt.Sprint(level-1, "-", item)
				}
				w.stored[at(oldLayout, level, item)], itemOf[at(oldLayout, level, item)] = o, item
			}
			for index, item := range order {
				d := declared{address: at(newLayout, level, index), arguments: m{"name": fmt.Sprint("n", item)}}
				if item < 100 {
					d.arguments["name"], truth[at(oldLayout, level, item)] = fmt.Sprint("n", names[item]), d.address
				}
				if level > 0 {
					d.arguments["name"], d.parent = "same", at(newLayout, level-1, index)
				}
				w.wanted = append(w.wanted, d)
			}
		}
		s, err := w.search(nil)
		if err != nil {
			t.Fatal(err)
		}
		ambiguous, _ := s.leftovers()
		hasTwin := func(item int) bool {
			return slices.Index(names, names[item]) != item || slices.Contains(names[item+1:], names[item])
		}
		for origin, item := range itemOf {
			p, want := s.pairs[origin], truth[origin]
			sameAddresses := s.first.planned[origin].isDeclared() || s.first.stored[want] != nil
			switch {
			case hasTwin(item) && oldLayout == newLayout:
				// A twin that lands on its sibling's address is, to the engine, unchanged.
			case p != nil && p.to != want:
				t.Fatalf("%s is paired with %s, not %s", origin, p.to, want)
			case p == nil && !hasTwin(item) && !want.IsModule() && want != origin:
				t.Fatalf("%s is not paired with %s", origin, want)
			case hasTwin(item) && !want.IsModule() && !sameAddresses && !slices.ContainsFunc(ambiguous, func(u Unpaired) bool { return u.Address == origin }):
				t.Fatalf("the twin %s is not reported", origin)
			}
		}
		// The commands alone must also work, in the order given.
		steps, _ := s.sequence(s.moves())
		if _, err := w.plan(nil, steps); err != nil {
			t.Fatal(err)
		}
	})
}

func TestWhatFits(t *testing.T) {
	for _, c := range []struct {
		before, after, unknown, ignore string
		fits                           bool
	}{
		{`{"a":9007199254740993}`, `{"a":9007199254740992}`, ``, ``, false},
		{`{"a":"1"}`, `{"a":1}`, ``, ``, false},
		{`{"a":"","b":{},"c":false,"d":[]}`, `{"a":null,"b":null,"c":null,"d":null}`, ``, ``, true},
		{`{"a":"x"}`, `{"a":null}`, ``, ``, false},
		{`{"p":"{\"b\":1,\"a\":2}"}`, `{"p":"{ \"a\": 2, \"b\": 1 }"}`, ``, ``, true},
		{`{"tags":{"a":"1","b":"2"}}`, `{"tags":{"a":"1"}}`, ``, ``, false},
		{`{"tags":{"a":"1","b":"2"}}`, `{"tags":{"a":"1"}}`, `{"tags":{"b":true}}`, ``, true},
		{`{"tags":{"a":"1","b.c":"2"}}`, `{"tags":{"a":"1"}}`, ``, `t_*:tags["b.c"]`, true},
		{`{"tags":{"b":"2"}}`, `{"tags":null}`, ``, `tags.b`, true},
		{`{"tags":{"b":"2"}}`, `{"tags":null}`, ``, `other:tags.b`, false},
		{`{"l":["a","b"]}`, `{"l":["b","a"]}`, ``, ``, false},
		{`{"l":["a","b"]}`, `{"l":["b",null]}`, `{"l":[false,true]}`, ``, true},
		{`{"r":[{"p":1,"s":"x"},{"p":2,"s":"y"}]}`, `{"r":[{"p":2,"s":"y"},{"p":1}]}`, `{"r":[{},{"s":true}]}`, ``, true},
		{`{"r":[{"p":1,"s":"x"},{"p":2,"s":"y"}]}`, `{"r":[{"p":1,"s":"y"},{"p":2,"s":"x"}]}`, ``, ``, false},
		{`{"r":[{"p":1,"s":"x"}]}`, `{"r":[{"p":1,"s":"y"}]}`, ``, `r[*].s`, true},
	} {
		var rules []ignoreRule
		if c.ignore != "" {
			rule, err := parseIgnore(c.ignore)
			if err != nil {
				t.Fatal(err)
			}
			rules = append(rules, rule)
		}
		ch := &change{address: address("t_a.x"), values: planjson.Change{Before: []byte(c.before), After: []byte(c.after), AfterUnknown: []byte(c.unknown)}}
		stored, wanted := storedObject(ch, ch.address, rules), wantedObject(ch, rules)
		fits, differs := match([]*object{stored}, []*object{wanted}).only(stored) != nil, new(snapshot).compare(stored, wanted).Differs
		if fits != c.fits || fits != (len(differs) == 0) {
			t.Errorf("%s and %s: fits is %t, differing in %v", c.before, c.after, fits, differs)
		}
	}
}

func TestDifferencesNameNoSecretKey(t *testing.T) {
	ch := &change{address: address("t_a.x"), values: planjson.Change{
		Before: []byte(`{"env":{"hush":"1"},"tags":{"a":"1"}}`), After: []byte(`{"env":{"hush":"2"},"tags":{"a":"2"}}`), AfterSensitive: []byte(`{"env":true}`),
	}}
	if got := new(snapshot).compare(storedObject(ch, ch.address, nil), wantedObject(ch, nil)).Differs; !slices.Equal(got, []string{"env", "tags.a"}) {
		t.Errorf("got %v", got)
	}
}

func twins(count int, from, to string) world {
	w := world{stored: map[state.Address]m{}}
	for i := range count {
		w.stored[address(fmt.Sprintf(from, i))] = m{"id": fmt.Sprint(i), "name": "twin"}
		w.wanted = append(w.wanted, declared{address: address(fmt.Sprintf(to, i)), arguments: m{"name": "twin"}})
	}
	return w
}

func TestPins(t *testing.T) {
	w := twins(3, `module.a.t_a.x[%d]`, `module.b["k=v"].t_a.x[%d]`)
	for pins, want := range map[string]string{
		`module.a=module.b["k=v"]`:             "0 1 2",
		`module.a.t_a.x=module.b["k=v"].t_a.x`: "0 1 2",
		// The last twin is then the only one left.
		`module.a.t_a.x[0]=module.b["k=v"].t_a.x[2] module.a.t_a.x[2]=module.b["k=v"].t_a.x[1]`: "2 0 1",
		`module.a=module.b["k=v"] module.a.t_a.x[0]=module.b["k=v"].t_a.x[1]`:                   "1 0 2",
		`module.a.t_a.x[0]=module.b["k=v"].t_a.x[0] module.a.t_a.x[1]=module.b["k=v"].t_a.x[0]`: "another pin",
		`module.a.t_a.x[9]=module.b["k=v"].t_a.x[0]`:                                            "the state must have",
		`module.a.t_a.x[0]=t_a.nowhere`:                                                         "the state must have",
		`module.a.t_a.x[0]=t_b.x`:                                                               "of one type",
	} {
		var parsed []Move
		for pin := range strings.FieldsSeq(pins) {
			move, err := ParseMove(pin)
			if err != nil {
				t.Fatal(err)
			}
			parsed = append(parsed, move)
		}
		s, err := w.search(nil, parsed...)
		got := fmt.Sprint(err)
		if err == nil {
			got = ""
			for _, move := range s.moves() {
				got += strings.Trim(move.To.Key.String(), "[]") + " "
			}
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", pins, got, want)
		}
	}
}

func TestLeftovers(t *testing.T) {
	w := twins(12, `t_a.x[%d]`, `t_a.y[%d]`)
	w.stored[address("t_b.old")] = m{"id": "b", "name": "old", "size": 1}
	w.wanted = append(w.wanted, declared{address: address("t_b.new"), arguments: m{"name": "new", "size": 1}})
	s, err := w.search(nil)
	if err != nil {
		t.Fatal(err)
	}
	ambiguous, unmatched := s.leftovers()
	if len(s.pairs) != 0 || len(ambiguous) != 12 || len(ambiguous[0].Candidates) != 10 || ambiguous[0].More != 2 {
		t.Errorf("got %v and %v", s.moves(), ambiguous)
	}
	if diff := cmp.Diff("[{t_b.old [{t_b.new [name] []}] 0}]", fmt.Sprint(unmatched)); diff != "" {
		t.Error(diff)
	}
	if s, err = w.search([]string{"t_b:name"}); err != nil || fmt.Sprint(s.moves()) != "[{t_b.old t_b.new}]" {
		t.Errorf("with a rule: got %v, %v", s.moves(), err)
	}
	for _, rule := range []string{"", "t_b:", "a b", "l[0]"} {
		if _, err := parseIgnore(rule); err == nil {
			t.Errorf("the rule %q was accepted", rule)
		}
	}
}

// BenchmarkSearch times everything but the engine: reading each plan's JSON, matching, confirming and reporting.
func BenchmarkSearch(b *testing.B) {
	const count = 3000
	for _, name := range []string{"distinct", "twins", "nothing-fits"} {
		w := twins(count, `module.app.t_a.x[%d]`, `module.app.t_a.x["key-%d"]`)
		for i, d := range w.wanted {
			stored := w.stored[address(fmt.Sprintf(`module.app.t_a.x[%d]`, i))]
			for _, o := range []m{stored, d.arguments} {
				maps.Copy(o, m{"ami": "ami-12345678", "size": "m5.large", "tags": m{"team": "a", "env": "prod"}, "disk": []m{{"gb": 64, "type": "gp3"}}, "groups": []string{"a", "b"}})
				if name != "twins" {
					o["name"] = fmt.Sprint("machine-", i)
				}
			}
			if name == "nothing-fits" {
				stored["size"] = "m4.large"
			}
		}
		b.Run(name, func(b *testing.B) {
			documents := map[int][]byte{}
			plan := func(blocks, commands []Move) (*snapshot, error) {
				if documents[len(blocks)] == nil {
					b.StopTimer()
					documents[len(blocks)], _ = w.document(blocks, commands)
					b.StartTimer()
				}
				return parseSnapshot(documents[len(blocks)])
			}
			for b.Loop() {
				first, err := plan(nil, nil)
				if err != nil {
					b.Fatal(err)
				}
				s, _ := newSearch(first, nil, nil)
				if err := s.run(plan, false); err != nil {
					b.Fatal(err)
				}
				ambiguous, unmatched := s.leftovers()
				if got := map[string]int{"distinct": len(s.moves()), "twins": len(ambiguous), "nothing-fits": len(unmatched)}; got[name] != count {
					b.Fatal(got)
				}
			}
		})
	}
}

func TestATwinThatShowsOnlyLaterIsAmbiguous(t *testing.T) {
	// Once t.p has moved, both new children want exactly what t.child has.
	w := world{
		stored: map[state.Address]m{address("t.p"): {"id": "p", "name": "p"}, address("t.child"): {"id": "c", "parent": "p"}},
		wanted: []declared{
			{address: address("t.q"), arguments: m{"name": "p"}},
			{address: address("t.literal"), arguments: m{"parent": "p"}},
			{address: address("t.reference"), arguments: m{}, parent: address("t.q")},
		},
	}
	s, err := w.search(nil)
	if err != nil {
		t.Fatal(err)
	}
	if ambiguous, _ := s.leftovers(); fmt.Sprint(s.moves()) != "[{t.p t.q}]" || len(ambiguous) != 1 || len(ambiguous[0].Candidates) != 2 {
		t.Errorf("got %v and %v", s.moves(), ambiguous)
	}
}
