package planfile_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
)

func TestThinKeepsEveryTypeAndProviderAndAllRemoteStates(t *testing.T) {
	type resource struct {
		Type      string           `json:"type"`
		Provider  string           `json:"provider"`
		Instances []map[string]int `json:"instances"`
	}
	type state struct {
		Version   int        `json:"version"`
		Resources []resource `json:"resources"`
	}
	count := func(s state) map[string]int {
		counts := map[string]int{}
		for _, r := range s.Resources {
			counts[r.Type+" "+r.Provider] += len(r.Instances)
		}
		return counts
	}
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		whole := state{4, []resource{}}
		for range random.IntN(12) {
			kind := []string{"a", `b"]}`, "terraform_remote_state"}[random.IntN(3)]
			whole.Resources = append(whole.Resources, resource{kind, fmt.Sprint(random.IntN(2)), slices.Repeat([]map[string]int{{"instances": 1}}, random.IntN(4))})
		}
		want := count(whole)
		for kind := range want {
			if !strings.HasPrefix(kind, "terraform_") {
				want[kind] = min(want[kind], 1)
			}
		}
		text, _ := json.MarshalIndent(whole, "", " ")
		thinText, err := planfile.Thin(bytes.NewReader(text))
		var thin state
		if err := errors.Join(err, json.Unmarshal(thinText, &thin)); err != nil || thin.Version != 4 || !maps.Equal(count(thin), want) {
			t.Fatalf("%s\nbecomes %s, %v", text, thinText, err)
		}
		if _, err := planfile.Thin(bytes.NewReader(text[:1+random.IntN(len(text)-1)])); err == nil || errors.Is(err, io.EOF) {
			t.Fatalf("a part of %s gives %v", text, err)
		}
	}
}
