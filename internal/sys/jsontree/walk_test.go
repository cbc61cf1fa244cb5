package jsontree

import "testing"

func TestPrune(t *testing.T) {
	for text, want := range map[string]string{
		`{"a":null}`: `{}`,
		`{"a":{"b":null,"c":{}},"d":[],"e":{"f":null,"g":1}}`: `{"e":{"g":1}}`,
		`{"a":"","b":false,"c":0,"d":[null]}`:                 `{"a":"","b":false,"c":0,"d":[null]}`,
	} {
		var object map[string]any
		if err := Decode([]byte(text), &object); err != nil {
			t.Fatal(err)
		}
		Prune(object)
		if got := string(Marshal(object)); got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}
