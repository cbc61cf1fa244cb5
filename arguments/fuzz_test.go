package arguments_test

import (
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
)

// What a command line sets, the flags say again in words that set the same.
func FuzzParsePlan(f *testing.F) {
	f.Add("-target\x00a.b[\"k\"]\x00--lock=false\x00-parallelism=3\x00-var=a=b\x00-out\x00p")
	f.Fuzz(func(t *testing.T, line string) {
		written := func(p arguments.Plan) (words []string) {
			for _, flag := range p.Flags() {
				words = append(words, flag.Given()...)
			}
			return words
		}
		first, problems := arguments.ParsePlan(strings.Split(line, "\x00"))
		if problems.HasErrors() {
			return
		}
		again, problems := arguments.ParsePlan(written(first))
		if problems.HasErrors() || strings.Join(written(again), " ") != strings.Join(written(first), " ") {
			t.Errorf("%q came back as %q, %v", written(first), written(again), problems)
		}
	})
}
