package fleet

import (
	"encoding/json"
	"math/rand"
	"reflect"
	"testing"
	"testing/quick"

	"github.com/tfrun-sdk/tfrun/roots"
)

func TestARootLosesNothingBetweenTheModules(t *testing.T) {
	random := rand.New(rand.NewSource(1))
	for range 10 {
		value, _ := quick.Value(reflect.TypeFor[roots.Root](), random)
		found := value.Interface().(roots.Root)
		found.Vars = map[string]json.RawMessage{"a": []byte("1")}
		found.Placeholders = map[string]json.RawMessage{"b": []byte("2")}
		want, _ := json.Marshal(found)
		got, err := json.Marshal(RootOf(found))
		if err != nil || string(got) != string(want) || !reflect.DeepEqual(RootOf(found).described(), found) {
			t.Fatalf("got %s, %v\nwant %s", got, err, want)
		}
	}
}
