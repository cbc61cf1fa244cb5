package plans

import (
	"fmt"
	"slices"
)

// Place is a line of the configuration.
type Place struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

// String gives such as "main.tf:12".
func (p Place) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// Reference is one step on a value's way: a name such as "local.network" or "aws_vpc.main.id", and where it is used.
type Reference struct {
	Name string `json:"name"`
	Place
}

// Cause is a change that reaches another through the configuration. When several have the same
// Attribute, any of them may be the one that matters.
type Cause struct {
	// Attribute is the one that is reached, or "replace_triggered_by" or "depends_on". Forces says that it forces a replacement.
	Attribute string `json:"attribute"`
	Forces    bool   `json:"forces,omitempty"`
	// Via lists the references from that attribute back to the change.
	Via []Reference `json:"via,omitempty"`

	// Address names the change, or with a Count above 1 the block of several. It is empty when tfrun
	// finds no change, as for timestamp() or another root's state; Via then has what it has found.
	Address string `json:"address,omitempty"`
	Count   int    `json:"count,omitempty"`
	// Root is set when the change is in another root.
	Root   string `json:"root,omitempty"`
	Action Action `json:"action,omitempty"`

	// A digest fills the rest. Edits are the known edits that replace or update it, as far as the several share them.
	Reason string `json:"reason,omitempty"`
	Place  Place  `json:"place,omitzero"`
	Edits  []Edit `json:"edits,omitempty"`
	// Because has its own causes. With none, it is where the chain began, unless Cut says that
	// the rest is left out: it is given earlier in this tree, or the tree is too large.
	Because []Cause `json:"because,omitempty"`
	Cut     bool    `json:"cut,omitempty"`
}

// source is one change, or all that a block has of one action, as a cause.
type source struct {
	root, address string
	action        Action
	isBlock       bool
}

// everyRoot is the root of a source that has the block's changes in all the roots.
const everyRoot = "\x00"

// likeness is what several changes have in common.
type likeness struct {
	// root is theirs, or everyRoot.
	root   string
	count  int
	reason string
	place  Place
	edits  []Edit
	causes []Cause
}

// chains follows direct causes back to where they began.
type chains struct {
	items map[source][]*item
	known map[source]*likeness
}

func newChains(items []*item) *chains {
	c := &chains{items: map[source][]*item{}, known: map[source]*likeness{}}
	for _, it := range items {
		for _, s := range []source{{it.root, it.Address, it.Action, false}, {it.root, it.block, it.Action, true}, {everyRoot, it.block, it.Action, true}} {
			c.items[s] = append(c.items[s], it)
		}
	}
	return c
}

// causesOf gives the direct causes of several changes, each once. One that is another instance for each becomes its block.
func causesOf(items []*item) (causes []Cause, root string) {
	root = items[0].root
	at := map[string]int{}
	for _, it := range items {
		if it.root != root {
			root = everyRoot
		}
		for _, cause := range it.Causes {
			key := cause.key()
			i, met := at[key]
			if !met {
				at[key] = len(causes)
				causes = append(causes, cause)
			} else if causes[i].Address != cause.Address || it.root != items[0].root && cause.Root == "" && cause.Address != "" {
				causes[i].Address = blockOf(cause.Address)
				causes[i].Count = max(causes[i].Count, 2) // following it gives the true count
			}
		}
	}
	return causes, root
}

// key is the same for the causes of a block's instances.
func (c Cause) key() string {
	return fmt.Sprint(c.Attribute, "\x00", c.Root, "\x00", blockOf(c.Address), "\x00", c.Action, c.Via)
}

func (c *chains) likenessOf(s source) *likeness {
	items := c.items[s]
	if c.known[s] != nil || items == nil {
		return c.known[s]
	}
	first := items[0]
	like := &likeness{count: len(items), reason: first.Reason, place: first.Place}
	like.causes, like.root = causesOf(items)
	if first.replaces() {
		like.causes = slices.DeleteFunc(like.causes, func(cause Cause) bool { return !cause.Forces })
	} else if s.action == Create || s.action == Delete {
		like.causes = nil
	}
	if first.replaces() || s.action == Update {
		like.edits = slices.DeleteFunc(sharedEdits(items), func(e Edit) bool { return e.Kind == Unknown || first.replaces() && !e.Forces })
	}
	if slices.ContainsFunc(items, func(it *item) bool { return it.Reason != first.Reason }) {
		like.reason = ""
	}
	c.known[s] = like
	return like
}

// sharedEdits gives the edits that all the changes have.
func sharedEdits(items []*item) []Edit {
	counts := map[string]int{}
	for _, it := range items {
		for _, e := range it.allEdits() {
			counts[e.key()]++
		}
	}
	return slices.DeleteFunc(slices.Clone(items[0].allEdits()), func(e Edit) bool { return counts[e.key()] < len(items) })
}

// follow returns the causes of the changes as trees. Beyond the direct ones, it follows so many at most.
func (c *chains) follow(items []*item, most int) []Cause {
	visited := map[source]bool{}
	var follow func(direct []Cause, root string) []Cause
	follow = func(direct []Cause, root string) []Cause {
		causes := slices.Clone(direct)
		for i := range causes {
			cause := &causes[i]
			s := source{root, cause.Address, cause.Action, cause.Count > 1}
			like := c.likenessOf(s)
			if like == nil || cause.Root != "" { // another root's has come whole
				continue
			}
			cause.Count = like.count
			cause.Reason = like.reason
			cause.Place = like.place
			cause.Edits = like.edits
			cause.Cut = len(like.causes) > 0 && (visited[s] || len(like.causes) > most)
			if !cause.Cut {
				visited[s] = true
				most -= len(like.causes)
				cause.Because = follow(like.causes, like.root)
			}
		}
		return causes
	}
	return follow(causesOf(items))
}
