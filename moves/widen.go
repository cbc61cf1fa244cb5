package moves

import (
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/state"
)

// scope is what one end of a moved block can cover: a module call or a resource with all its instances, or one instance of a module.
type scope struct {
	address     state.Address
	oneInstance bool
}

// placed is a scope around an instance, with the rest of the instance's address.
type placed struct {
	scope
	rest string
}

// scopesOf lists the scopes around an instance, the widest first.
func scopesOf(addr state.Address) (scopes []placed) {
	add := func(outer state.Address, oneInstance bool) {
		scopes = append(scopes, placed{scope{outer, oneInstance}, strings.TrimPrefix(addr.String(), outer.String())})
	}
	steps := addr.Module.Steps()
	for i, step := range steps {
		call := append(slices.Clone(steps[:i]), state.ModuleStep{Name: step.Name})
		add(state.Address{Module: state.NewModulePath(call...)}, false)
		add(state.Address{Module: state.NewModulePath(steps[:i+1]...)}, true)
	}
	add(addr.Resource(), false)
	return scopes
}

// widen replaces the blocks of instances by one for their module or resource, wherever all of that moves to a place
// that is empty and takes nothing else. It returns the blocks to write, and for each the ones that it stands for.
func (s *search) widen(blocks []Move) (written []Move, members map[Move][]Move) {
	type span struct{ from, to scope }
	stored, declared, arriving := map[scope]int{}, map[scope]int{}, map[scope]int{}
	count := func(counts map[scope]int, addr state.Address) {
		for _, around := range scopesOf(addr) {
			counts[around.scope]++
		}
	}
	for _, c := range s.first.changes {
		if c.hasObject() {
			count(stored, c.stored)
		}
		if c.isDeclared() || c.stored != c.address {
			count(declared, c.address)
		}
	}
	for _, p := range s.pairs {
		count(arriving, p.to)
	}
	spans := map[Move][]span{}
	covered := map[span]int{}
	for _, block := range blocks {
		if s.first.stored[block.From] == nil {
			continue // It goes on from a block of the user's.
		}
		destinations := scopesOf(block.To)
		for _, from := range scopesOf(block.From) {
			for _, to := range destinations {
				if from.rest == to.rest && from.oneInstance == to.oneInstance && from.address.IsModule() == to.address.IsModule() {
					spans[block] = append(spans[block], span{from.scope, to.scope})
					covered[span{from.scope, to.scope}]++
				}
			}
		}
	}

	members = map[Move][]Move{}
	for _, block := range blocks {
		widest := block
		for _, sp := range slices.Backward(spans[block]) {
			wide := Move{sp.from.address, sp.to.address}
			isWhole := covered[sp] == stored[sp.from] && covered[sp] == arriving[sp.to]
			if isWhole && declared[sp.from] == 0 && stored[sp.to] == 0 && !s.tooWide[wide] {
				widest = wide
			}
		}
		if members[widest] == nil {
			written = append(written, widest)
		}
		members[widest] = append(members[widest], block)
	}
	return written, members
}
