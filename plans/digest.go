package plans

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Digest is a plan as a reviewer reads it. Each edit of each change is in it exactly
// once: in a group, in a member of one, or under Unknown. Its values are masked.
type Digest struct {
	// Groups are in order of risk, from what is destroyed down to the outputs.
	Groups []Group `json:"groups"`
	// Unknown has the attributes that merely become unknown, because their provider sets them.
	Unknown []Group `json:"unknown,omitempty"`
	// Renames lists the deletions for which the plan creates a like object.
	Renames []Rename `json:"renames,omitempty"`
}

// Group is changes that are alike, in any instances, modules and roots.
type Group struct {
	Action Action `json:"action"`
	// These are as in a [Change], and hold for every member.
	Reason              string `json:"reason,omitempty"`
	CreateBeforeDestroy bool   `json:"create_before_destroy,omitempty"`
	Importing           bool   `json:"importing,omitempty"`
	// Exception says that these few differ from the many of their kind, whose group they follow.
	Exception bool `json:"exception,omitempty"`

	Members []Member `json:"members"`
	// Edits are those of every member. An edit of the kind [Hidden] may be another value for each.
	Edits []Edit `json:"edits,omitempty"`
	// Causes are followed back to the changes that began them.
	Causes []Cause `json:"causes,omitempty"`
	// Effects, which only [Plan.Explain] fills, names the changes that this one directly causes.
	Effects []string `json:"effects,omitempty"`
}

// Member is one change of a [Group]. Its fields are as in a [Change].
type Member struct {
	Root string `json:"root,omitempty"`
	// Address is "output.NAME" for an output.
	Address         string `json:"address"`
	Type            string `json:"type,omitempty"`
	PreviousAddress string `json:"previous_address,omitempty"`
	Deposed         string `json:"deposed,omitempty"`
	ImportID        string `json:"import_id,omitempty"`
	Place           Place  `json:"place,omitzero"`
	// Edits are its own, beyond the group's: of attributes such as a name, which differ from one instance to the next.
	Edits []Edit `json:"edits,omitempty"`
}

// Block is the member's address without instance keys.
func (m Member) Block() string { return blockOf(m.Address) }

// IsOutput reports whether the member is an output of its root.
func (m Member) IsOutput() bool { return strings.HasPrefix(m.Address, "output.") }

// Destroys reports whether the members are deleted or replaced.
func (g Group) Destroys() bool { return g.Action == Delete || g.Action == Replace }

// Digest works out the plan's digest. It takes time in proportion to the plan, so keep the result.
func (p *Plan) Digest() Digest { return DigestOf(map[string]*Plan{"": p}) }

// DigestOf gives one digest for the plans of many roots, which it takes by their names.
func DigestOf(roots map[string]*Plan) Digest {
	// mostCauses keeps a long chain from being repeated for each of its links.
	const mostCauses = 12
	var items []*item
	for _, name := range slices.Sorted(maps.Keys(roots)) {
		items = append(items, itemsOf(name, roots[name])...)
	}
	chains := newChains(items)
	d := Digest{Groups: []Group{}, Renames: renamesIn(items)}
	for _, c := range clustersOf(items) {
		group := groupOf(c.items, c.items[0].shared)
		group.Exception = c.beside != nil
		group.Causes = chains.follow(c.items, mostCauses)
		for i, it := range c.items {
			group.Members[i].Edits = it.own
		}
		d.Groups = append(d.Groups, group)
	}
	withUnknown := slices.DeleteFunc(items, func(it *item) bool { return it.unknown == nil })
	for _, alike := range partition(withUnknown, func(it *item) string { return string(it.Action) + keyOf(it.unknown) }) {
		d.Unknown = append(d.Unknown, Group{Action: alike[0].Action, Members: groupOf(alike, nil).Members, Edits: alike[0].unknown})
	}
	return d
}

// Explain tells the whole story of an address, as a group for each change: all its edits, its causes
// and its effects. The address may also be that of a block or a module, "output.NAME", or "output" for all of those.
func (p *Plan) Explain(address string) Digest {
	const mostCauses = 1000
	items := itemsOf("", p)
	chains := newChains(items)
	effects := map[string][]string{}
	for _, it := range items {
		for _, cause := range it.Causes {
			if cause.Root == "" {
				effects[cause.Address] = append(effects[cause.Address], it.Address)
			}
		}
	}
	isMeant := func(full string) bool {
		rest, has := strings.CutPrefix(full, address)
		return has && (rest == "" || rest[0] == '.' || rest[0] == '[') || blockOf(full) == address
	}
	d := Digest{Groups: []Group{}}
	for _, it := range items {
		if isMeant(it.Address) || it.PreviousAddress == address && address != "" {
			group := groupOf([]*item{it}, it.allEdits())
			group.Causes = chains.follow([]*item{it}, mostCauses)
			group.Effects = slices.Compact(slices.Sorted(slices.Values(slices.Concat(effects[it.Address], effects[it.block]))))
			d.Groups = append(d.Groups, group)
		}
	}
	d.Renames = slices.DeleteFunc(renamesIn(items), func(r Rename) bool { return !isMeant(r.From) && !isMeant(r.To) })
	return d
}

// item is a change on its way into a digest.
type item struct {
	Change
	root, block string
	// shared, own and unknown divide its edits: see [Group], [Member] and [Digest].
	shared, own, unknown []Edit
}

var instanceKey = regexp.MustCompile(`\[(\d+|"(?:[^"\\]|\\.)*")\]`)

func blockOf(address string) string {
	if !strings.Contains(address, "[") {
		return address
	}
	return instanceKey.ReplaceAllLiteralString(address, "")
}

func itemsOf(root string, p *Plan) (items []*item) {
	add := func(c Change) { items = append(items, &item{Change: c, root: root, block: blockOf(c.Address)}) }
	for _, c := range p.Changes {
		add(c)
	}
	for _, address := range p.Invocations {
		add(Change{Address: address, Action: Invoke})
	}
	for _, c := range p.Outputs {
		c.Address = "output." + c.Address
		add(c)
	}
	return items
}

// allEdits finds them once. They are not to be changed.
func (it *item) allEdits() []Edit {
	if it.edits == nil {
		it.edits = it.Edits()
	}
	return it.edits
}

func (it *item) replaces() bool { return it.Action == Replace || it.Action == CreateAndForget }

func (it *item) isOutput() bool { return Member{Address: it.Address}.IsOutput() }

// risk is 0 for the most dangerous.
func (it *item) risk() int {
	order := []Action{Delete, Replace, CreateAndForget, Forget, Update, Invoke, Create, NoOp, Read}
	if it.isOutput() {
		return len(order)
	}
	return max(0, slices.Index(order, it.Action)) // an action of a later engine may be anything
}

func groupOf(items []*item, edits []Edit) Group {
	first := items[0]
	g := Group{Action: first.Action, Reason: first.Reason, CreateBeforeDestroy: first.CreateBeforeDestroy, Importing: first.Importing}
	g.Edits = slices.Clone(edits)
	slices.SortStableFunc(g.Edits, func(a, b Edit) int { return cmp.Compare(a.rank(), b.rank()) })
	for _, it := range items {
		g.Members = append(g.Members, Member{
			Root: it.root, Address: it.Address, Type: it.Type, PreviousAddress: it.PreviousAddress, Deposed: it.Deposed, ImportID: it.ImportID, Place: it.Place,
		})
	}
	return g
}

// rank puts what forces a replacement first, and what is unknown last.
func (e Edit) rank() int {
	switch {
	case e.Forces:
		return 0
	case e.Kind == Unknown:
		return 2
	}
	return 1
}
