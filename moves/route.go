package moves

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tfrun-sdk/tfrun/internal/engine/planjson"
	"github.com/tfrun-sdk/tfrun/state"
)

// route is how the pairs are carried out: first the commands, in order, then the blocks.
type route struct {
	blocks, commands []Move
	// members gives the moves of instances that each block stands for.
	members map[Move][]Move
	// origins gives the origin of what the commands leave at each address.
	origins map[state.Address]state.Address
}

func (r route) origin(stored state.Address) state.Address {
	return cmp.Or(r.origins[stored], stored)
}

// isWide reports whether a block is for a whole module or resource.
func (r route) isWide(block Move) bool { return r.members[block][0] != block }

// wideBlocksPassedOver lists the wide blocks whose objects a plan does not show where they should be.
func (r route) wideBlocksPassedOver(plan *snapshot) []Move {
	return slices.DeleteFunc(slices.Clone(r.blocks), func(block Move) bool {
		return !r.isWide(block) || !slices.ContainsFunc(r.members[block], func(m Move) bool {
			c := plan.stored[m.From]
			return c != nil && c.address != m.To
		})
	})
}

// block returns a pair's moved block. It goes on from where the user's own blocks leave the object.
func (s *search) block(origin state.Address) Move {
	if c := s.first.stored[origin]; c.movedByUser() {
		return Move{c.address, s.pairs[origin].to}
	}
	return Move{origin, s.pairs[origin].to}
}

// moves returns every pair by its origin, in address order.
func (s *search) moves() []Move {
	all := make([]Move, 0, len(s.pairs))
	for _, origin := range slices.SortedFunc(maps.Keys(s.pairs), state.Address.Compare) {
		all = append(all, Move{origin, s.pairs[origin].to})
	}
	return all
}

// newRoute uses a block wherever the engine takes one: its source must have left the configuration, and its
// destination must be empty.
func (s *search) newRoute() route {
	var blocks, rest []Move
	for _, m := range s.moves() {
		block := s.block(m.From)
		switch {
		case block.From == block.To: // A pin of what the user's own block does.
		case s.onlyCommands || s.pairs[m.From].refused || s.first.planned[block.From].isDeclared() || s.first.stored[m.To] != nil:
			rest = append(rest, m)
		default:
			blocks = append(blocks, block)
		}
	}
	var r route
	r.blocks, r.members = s.widen(blocks)
	r.commands, r.origins = s.sequence(rest)
	return r
}

// sequence orders moves so that each destination is empty in its turn. An object that is in the way, because it has
// no pair or is part of a ring, is first put aside under a name that the configuration does not have.
func (s *search) sequence(moves []Move) (steps []Move, origins map[state.Address]state.Address) {
	origins = map[state.Address]state.Address{}
	pending := map[state.Address]state.Address{}
	started := map[state.Address]bool{}
	// at holds where an object is that has left its origin.
	at := map[state.Address]state.Address{}
	for _, m := range moves {
		pending[m.From] = m.To
	}
	names := map[state.Address]bool{}
	for _, c := range s.first.changes {
		names[c.address.Resource()] = true
		names[c.stored.Resource()] = true
	}
	step := func(origin, to state.Address) {
		steps = append(steps, Move{cmp.Or(at[origin], origin), to})
		at[origin] = to
		origins[to] = origin
	}
	var place func(origin state.Address)
	place = func(origin state.Address) {
		to := pending[origin]
		started[origin] = true
		// An address with no key would mean the whole resource, once that has a second instance.
		if _, moving := pending[to.Resource()]; moving && !started[to.Resource()] {
			place(to.Resource())
		}
		if _, left := at[to]; s.first.stored[to] != nil && !left {
			if _, moving := pending[to]; moving && !started[to] {
				place(to)
			} else {
				aside := to
				for names[aside.Resource()] || s.first.configured[planjson.BlockOf(aside)] != nil {
					aside.Name += "_displaced"
				}
				step(to, aside)
			}
		}
		step(origin, to)
	}
	for _, m := range moves {
		if !started[m.From] {
			place(m.From)
		}
	}
	return steps, origins
}
