package oplog

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// randomRun interleaves creates that are alike but for their answers, which hold their addresses, and stops anywhere.
// With turns, a call follows its own start before another of the type starts, as the writer arranges.
func randomRun(random *rand.Rand, withTurns bool) *Log {
	log := &Log{}
	stages := make([]int, 8)
	calls := make([]*Call, len(stages))
	hasTurn := -1
	for range random.IntN(80) {
		i := random.IntN(len(stages))
		event := Event{Address: fmt.Sprint("a.b", i), Type: "a", Action: plans.Create, Stage: views.StageStart}
		switch stages[i] {
		case 0:
			if withTurns && hasTurn >= 0 {
				continue
			}
			hasTurn = i
			log.Events = append(log.Events, event)
		case 1:
			hasTurn = -1
			calls[i] = &Call{Type: "a", Action: plans.Create, sent: len(log.Events)}
			log.Calls = append(log.Calls, calls[i])
		case 2:
			calls[i].Answer = []byte(event.Address)
			calls[i].answered = len(log.Events)
		case 3:
			event.Stage = views.StageComplete
			log.Events = append(log.Events, event)
		}
		stages[i]++
	}
	return log
}

func TestNoAnswerGoesToAnotherAddress(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for round := range 2000 {
		withTurns := round%2 == 0
		log := randomRun(random, withTurns)
		operations, unplaced := log.Operations(nil)
		lacking := -len(unplaced)
		for _, call := range log.Calls {
			if call.Answer != nil {
				lacking++
			}
		}
		for _, o := range operations {
			if o.Answer() == nil {
				continue
			}
			lacking--
			if string(o.Answer()) != o.Address {
				t.Fatalf("round %d: %s got the answer for %s", round, o.Address, o.Answer())
			}
		}
		if lacking != 0 || withTurns && unplaced != nil {
			t.Fatalf("round %d: %d answers are lost, and %d have no place", round, lacking, len(unplaced))
		}
	}
}
