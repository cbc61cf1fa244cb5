package state_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/state"
)

var oldStates = []string{"v3-by-0.11.14", "v4-by-0.12.31", "v4-flat-by-0.12.31", "v4-by-1.15.5"}

func oldState(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testenv.Root(), "testdata", "cases", "old-states", name+".tfstate"))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func read(t testing.TB, text string) *state.State {
	t.Helper()
	s, err := state.Read(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// build makes a state of format 4 from pairs of an address and its attributes.
func build(t testing.TB, pairs ...string) *state.State {
	t.Helper()
	var resources []string
	for i := 0; i < len(pairs); i += 2 {
		a := address(t, pairs[i])
		key := "null"
		if !a.Key.IsZero() {
			key = strings.Trim(a.Key.String(), "[]")
		}
		resources = append(resources, fmt.Sprintf(`{"module":%q,"mode":%q,"type":%q,"name":%q,"instances":[{"index_key":%s,"attributes":%s}]}`,
			a.Module, a.Mode, a.Type, a.Name, key, pairs[i+1]))
	}
	return read(t, `{"version":4,"terraform_version":"1.15.5","resources":[`+strings.Join(resources, ",")+`]}`)
}

func lines(t testing.TB, s *state.State, queries ...string) string {
	t.Helper()
	matches, err := s.Query(queries...)
	if err != nil {
		t.Fatal(err)
	}
	var all []string
	for _, m := range matches {
		all = append(all, fmt.Sprintf("%s=%s", m, m.Value))
	}
	return strings.Join(all, " ")
}

func TestOldStatesGiveTheSameAnswers(t *testing.T) {
	var ips []string
	for i := 10; i <= 21; i++ {
		ips = append(ips, fmt.Sprintf("10.0.0.%d", i))
	}
	for _, name := range oldStates {
		s := read(t, oldState(t, name))
		for query, want := range map[string][]string{
			`module.masters.null_resource.host[*].triggers.private_ip`: ips,
			`output.master_ips[*]`: ips,
			`module.bootstrap.null_resource.host[0].triggers["kubernetes.io/cluster/demo"]`: {"owned"},
			`random_shuffle.zones.result[*]`:                                                strings.Split("hijgbfkaecd", ""),
			`output.token`:                                                                  {"not-a-real-token"},
		} {
			var got []string
			matches, err := s.Query(query)
			if err := errors.Join(err, matches.Decode(&got)); err != nil || !cmp.Equal(got, want) {
				t.Errorf("%s: %s: got %v, %v", name, query, got, err)
			}
		}
		got := fmt.Sprintf("%d %v %s %v %#v", len(s.Instances()), s.Modules(), s.Instances()[0].Provider.Name, s.Outputs["token"], s.Outputs["token"])
		if want := `14 [ module.bootstrap module.masters] random "(sensitive value)" "(sensitive value)"`; got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestFormats1And2(t *testing.T) {
	for _, name := range []string{"v1", "v2"} {
		s, err := state.ReadFile(filepath.Join("testdata", name+".tfstate"))
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, i := range s.Resources[0].Instances {
			got = append(got, fmt.Sprintf("%s %q %t v%d %s.%s %v %s", i.Address, i.Deposed, i.Tainted, i.SchemaVersion, i.Provider.Name, i.Provider.Alias, i.Dependencies, i.Attributes))
		}
		want := []string{
			`aws_instance.web[0] "" false v1 aws.west [aws_subnet.a module.net] {"id":"i-0","private_ip":"10.0.0.1","tags":{"Name":"web","k8s.io/role":"node"}}`,
			`aws_instance.web[0] "00000001" true v0 aws.west [aws_subnet.a module.net] {"id":"i-old"}`,
			`aws_instance.web[1] "" true v0 aws. [] {"id":"i-1"}`,
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		var port int
		if err := s.Outputs["port"].Decode(&port); err != nil || port != 8080 || len(s.Outputs) != 1 || s.Serial != 7 {
			t.Errorf("%s: got %+v, %v", name, s, err)
		}
		if got := lines(t, s, "aws_instance.web.*.id"); got != `aws_instance.web[0].id="i-0" aws_instance.web[1].id="i-1"` {
			t.Errorf("%s: a query gave %s", name, got)
		}
	}
}

func TestReadsAsPeopleSave(t *testing.T) {
	for _, name := range oldStates {
		clean := oldState(t, name)
		want := lines(t, read(t, clean), "**")
		crlf := strings.ReplaceAll(clean, "\n", "\r\n")
		little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
		big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)
		for form, text := range map[string]string{"BOM": "\ufeff" + crlf, "UTF-16LE": little, "UTF-16BE": big, "sorted": sortKeys(t, clean)} {
			if got := lines(t, read(t, text), "**"); got != want {
				t.Errorf("%s, %s: got %s", name, form, got)
			}
		}
	}
}

func sortKeys(t *testing.T, text string) string {
	t.Helper()
	sorted, err := json.Marshal(decode[any](t, text))
	if err != nil {
		t.Fatal(err)
	}
	return string(sorted)
}

func decode[T any](t *testing.T, text string) (v T) {
	t.Helper()
	dec := json.NewDecoder(strings.NewReader(text))
	dec.UseNumber()
	if err := dec.Decode(&v); err != nil {
		t.Fatal(err)
	}
	return v
}

func TestRefusals(t *testing.T) {
	resource := func(instances string) string {
		return `{"version":4,"resources":[{"mode":"managed","type":"a","name":"b","instances":[` + instances + `]}]}`
	}
	for _, c := range []struct {
		text  string
		cause error
		says  string
	}{
		{" \r\n", state.ErrEmpty, ""},
		{"\ufeff", state.ErrEmpty, ""},
		{`{"version":5,"resources":{}}`, state.ErrNewerFormat, "format 5"},
		{`{"version":"4"}`, state.ErrNotState, "version"},
		{`{}`, state.ErrNotState, "version"},
		{`[]`, state.ErrNotState, "object"},
		{`resource "a" "b" {}`, state.ErrNotState, "not JSON"},
		{"\x1f\x8b\x08", state.ErrNotState, "gzip"},
		{"{\x00}\x00", state.ErrNotState, "UTF-16"},
		{`{"version":3,"backend":{"type":"s3"},"modules":[{"path":["root"]}]}`, state.ErrNotState, "backend"},
		{`{"version":4}{"version":4}`, state.ErrDamaged, "follows"},
		{`{"version":4,"modules":[]}`, state.ErrDamaged, "laid out"},
		{`{"version":4,"resources":[],"resources":[]}`, state.ErrDamaged, "twice"},
		{"{\"version\":4,\n<<<<<<< HEAD", state.ErrDamaged, "invalid JSON"},
		{"{\"version\":4,\"lineage\":\"Z\xfcrich\"}", state.ErrDamaged, "UTF-8"},
		{`{"version":4,"serial":"x"}`, state.ErrDamaged, "wrong type"},
		{`{"version":4,"resources":[null]}`, state.ErrDamaged, "lacks"},
		{resource(`{},{}`), state.ErrDamaged, "a.b twice"},
		{resource(`{"index_key":1.5}`), state.ErrDamaged, "instance key"},
		{resource(`{"attributes":` + strings.Repeat("[", 20000)), state.ErrDamaged, "depth"},
	} {
		if _, err := state.Read(strings.NewReader(c.text)); !errors.Is(err, c.cause) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%.60q: got %v", c.text, err)
		}
	}
	if _, err := state.Read(iotest.ErrReader(os.ErrClosed)); !errors.Is(err, os.ErrClosed) {
		t.Errorf("a failing reader: got %v", err)
	}

	huge := filepath.Join(t.TempDir(), "sparse")
	if err := errors.Join(os.WriteFile(huge, nil, 0o600), os.Truncate(huge, 1<<30+1)); err != nil {
		t.Fatal(err)
	}
	if _, err := state.ReadFile(huge); !errors.Is(err, state.ErrTooLarge) {
		t.Errorf("a file past the limit: got %v", err)
	}
}

func TestEveryTruncationIsNamed(t *testing.T) {
	for _, name := range []string{"v3-by-0.11.14", "v4-by-1.15.5"} {
		text := strings.TrimSpace(oldState(t, name))
		for n := 1; n < len(text); n += 23 {
			if _, err := state.Read(strings.NewReader(text[:n])); !errors.Is(err, state.ErrTruncated) {
				t.Fatalf("%s cut at %d: got %v", name, n, err)
			}
		}
	}
}

func TestDamageNeverPanics(t *testing.T) {
	var files [][]byte
	for _, name := range oldStates {
		files = append(files, []byte(oldState(t, name)))
	}
	rapid.Check(t, func(t *rapid.T) {
		rows := bytes.Split(rapid.SampledFrom(files).Draw(t, "file"), []byte("\n"))
		i := rapid.IntRange(0, len(rows)-1).Draw(t, "line")
		key, _, _ := bytes.Cut(rows[i], []byte(":"))
		rows[i] = fmt.Appendf(nil, "%s: %s,", key, rapid.SampledFrom([]string{"null", "[]", "{}", `""`, "-1", "[null]", `"a.["`}).Draw(t, "value"))
		s, err := state.Read(bytes.NewReader(bytes.Join(rows, nil)))
		if err != nil {
			if !errors.Is(err, state.ErrDamaged) && !errors.Is(err, state.ErrNotState) {
				t.Fatalf("no cause is named: %v", err)
			}
			return
		}
		for _, inst := range s.Instances() {
			if !json.Valid([]byte(inst.Attributes.String())) {
				t.Fatalf("%s: %s", inst.Address, inst.Attributes)
			}
		}
	})
}

func TestProvidersAndDeposed(t *testing.T) {
	s := read(t, `{"version":4,"resources":[{"module":"module.m[\"a\"]","mode":"managed","type":"aws_vpc","name":"v","instances":[
		{"index_key":"x","deposed":"00ab","provider":"provider.aws","attributes":{"id":"old"}},
		{"index_key":"x","provider":"module.m.provider[\"registry.opentofu.org/hashicorp/aws\"].by_region[\"eu\"]","attributes":{"id":"new"}}]}]}`)
	inst := s.Instance(address(t, `module.m["a"].aws_vpc.v["x"]`))
	want := state.Provider{Module: "module.m", Name: "aws", Source: "registry.opentofu.org/hashicorp/aws", Alias: "by_region", Key: state.StringKey("eu")}
	if *inst.Provider != want || inst.Attributes.String() != `{"id":"new"}` || len(s.Instances()) != 1 || s.Resources[0].Instances[1].Deposed != "00ab" {
		t.Errorf("got %+v with %+v", inst, inst.Provider)
	}
	if inst := s.Instance(address(t, `module.m["a"].aws_vpc.v`)); inst != nil {
		t.Errorf("found %s without its key", inst.Address)
	}
}
