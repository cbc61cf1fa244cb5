package state_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/tfrun-sdk/tfrun/state"
)

func flat(t testing.TB, attributes string) state.Value {
	t.Helper()
	return read(t, `{"version":4,"resources":[{"mode":"managed","type":"a","name":"b","instances":[{"attributes_flat":`+attributes+`}]}]}`).Instances()[0].Attributes
}

func TestFlat(t *testing.T) {
	for in, want := range map[string]string{
		`{"s.#":"2","s.2541437006.p":"80","s.2541437006.c.#":"1","s.2541437006.c.0":"x","s.482069346.p":"22"}`: `{"s":[{"p":"22"},{"c":["x"],"p":"80"}]}`,
		`{"s.#":"2","s.0":"","s.~77":"b"}`:                     `{"s":["","b"]}`,
		`{"m.%":"3","m.a":"1","m.a.b":"2","m.0":"3"}`:          `{"m":{"0":"3","a":"1","a.b":"2"}}`,
		`{"m.%":"1","m.a.b.#":"1","m.a.b.0":"x"}`:              `{"m":{"a.b":["x"]}}`,
		`{"m.%":"1","m.C.#":"sharp"}`:                          `{"m":{"C.#":"sharp"}}`,
		`{"l.#":"0","m.%":"0"}`:                                `{"l":[],"m":{}}`,
		`{"l.#":"1","l.0":"a","l.1":"left over"}`:              `{"l":["a"]}`,
		`{"l.#":"3","l.0":"a","l.2":"c"}`:                      `{"l":["a",null,"c"]}`,
		`{"l.#":"99999999999","l.0":"a"}`:                      `{"l":["a"]}`,
		`{"timeouts.create":"5m","x":"1","x.y":"2","l.0":"a"}`: `{"l":["a"],"timeouts":{"create":"5m"},"x":"1","x.y":"2"}`,
	} {
		if got := flat(t, in).String(); got != want {
			t.Errorf("%s\n got %s\nwant %s", in, got, want)
		}
	}
	if got := flat(t, `{"`+strings.Repeat("a.", 20000)+`":"deep"}`).String(); !strings.Contains(got, "deep") {
		t.Error("a key with many dots lost its value")
	}
}

func TestFlatDecodesIntoNumbersAndBooleans(t *testing.T) {
	type rule struct {
		Port *int `json:"from_port"`
		Self bool
	}
	var got struct {
		ID    string
		Big   json.Number
		Unset int
		Rules []rule `json:"ingress"`
		Sizes map[string]float64
	}
	v := flat(t, `{"id":"007","big":"123456789012345678901234567890","unset":"","ingress.#":"1","ingress.99.from_port":"22","ingress.99.self":"true","sizes.%":"1","sizes.a":"0.5"}`)
	if err := v.Decode(&got); err != nil {
		t.Fatal(err)
	}
	if got.ID != "007" || got.Big != "123456789012345678901234567890" || *got.Rules[0].Port != 22 || !got.Rules[0].Self || got.Sizes["a"] != 0.5 {
		t.Errorf("got %+v", got)
	}
	if err := flat(t, `{"unset":"many"}`).Decode(&got); err == nil {
		t.Error("a word decoded as a number")
	}
}

func TestFlatRoundTrip(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		stored := map[string]string{}
		var block func(prefix string, depth int) map[string]any
		block = func(prefix string, depth int) map[string]any {
			object := map[string]any{"id": prefix}
			stored[prefix+"id"] = prefix
			tags := map[string]any{}
			for key, value := range rapid.MapOfN(rapid.StringMatching(`[a1./]{1,5}`), rapid.String(), 0, 4).Draw(rt, "tags") {
				tags[key], stored[prefix+"tags."+key] = value, value
			}
			object["tags"], stored[prefix+"tags.%"] = tags, strconv.Itoa(len(tags))
			if depth < 2 {
				list, stride := []any{}, rapid.SampledFrom([]int{1, 104729}).Draw(rt, "list or set")
				for i := range rapid.IntRange(0, 12/(1+3*depth)).Draw(rt, "length") {
					list = append(list, block(fmt.Sprintf("%sitem.%d.", prefix, i*stride), depth+1))
				}
				object["item"], stored[prefix+"item.#"] = list, strconv.Itoa(len(list))
			}
			return object
		}
		want := block("", 0)
		text, _ := json.Marshal(stored)
		var got map[string]any
		if err := flat(t, string(text)).Decode(&got); err != nil || !cmp.Equal(want, got) {
			rt.Fatal(err, cmp.Diff(want, got))
		}
	})
}
