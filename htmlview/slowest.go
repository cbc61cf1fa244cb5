package htmlview

import (
	"slices"
	"time"

	"github.com/tfrun-sdk/tfrun/plans"
)

// slowestChain gives the operations that took the apply's time: the last to end, the one that
// it had waited for, and so on back to the start. An engine begins an operation as soon as the last
// thing that it waits for has ended, whether that is a dependency or a free place.
func slowestChain(spans []span, plan *plans.Plan) (chain []span) {
	// together is how close two ends must be for either to have been the one that was waited for.
	const together = 100 * time.Millisecond
	causes := map[string][]plans.Cause{}
	if plan != nil {
		for _, c := range plan.Changes {
			causes[c.Address] = c.Causes
		}
	}
	isRelated := func(later, earlier span) bool {
		return later.Address == earlier.Address || slices.ContainsFunc(causes[later.Address], func(c plans.Cause) bool {
			return c.Address == earlier.Address || c.Address == plans.Member{Address: earlier.Address}.Block()
		})
	}
	earlier := slices.SortedStableFunc(slices.Values(spans), func(a, b span) int { return a.End.Compare(b.End) })
	for at := len(earlier) - 1; at >= 0; {
		current := earlier[at]
		chain = append(chain, current)
		for at--; at >= 0 && earlier[at].End.After(current.Start); {
			at--
		}
		// Among those that ended together, take the latest that the plan names as a cause, or else the longest.
		for i, latest := at, at; i >= 0 && earlier[latest].End.Sub(earlier[i].End) < together; i-- {
			if isRelated(current, earlier[i]) {
				at = i
				break
			}
			if earlier[i].Took() > earlier[at].Took() {
				at = i
			}
		}
	}
	slices.Reverse(chain)
	return chain
}
