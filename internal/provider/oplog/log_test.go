package oplog

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/provider"
	"github.com/tfrun-sdk/tfrun/plans"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var testKey = bytes.Repeat([]byte{7}, KeySize)

func unseal(sealed []byte) ([]byte, error) { return bytes.TrimPrefix(sealed, []byte("sealed:")), nil }

// write makes a log in which each call gets its Answer.
func write(t *testing.T, key []byte, calls []Call) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "log")
	var sealed []byte
	if key != nil {
		sealed = append([]byte("sealed:"), key...)
	}
	writePlan := func(w io.Writer) error {
		_, err := io.WriteString(w, "a plan")
		return err
	}
	must(t, Create(path, writePlan, []string{"a planted secret"}, key, sealed))
	w, err := Open(provider.Log{Path: path, Key: key})
	must(t, err)
	for _, call := range calls {
		_, err := w.log(&call, func() ([]byte, error) { return call.Answer, nil })
		must(t, err)
	}
	if !InUse(path) {
		t.Error("an open log is not in use")
	}
	must(t, w.Close())
	if InUse(path) {
		t.Error("a closed log is in use")
	}
	return path
}

func TestALogThatIsCutAnywhereKeepsItsWholeEntries(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	noise := func() []byte {
		value := make([]byte, 1+random.IntN(40))
		for i := range value {
			value[i] = byte(random.Uint32())
		}
		return value
	}
	for _, key := range [][]byte{nil, testKey} {
		calls := make([]Call, 6)
		for i := range calls {
			calls[i] = Call{Type: "a\nb", Action: plans.Update, Prior: noise(), Planned: noise(), Answer: noise()}
		}
		path := write(t, key, calls)
		text, err := os.ReadFile(path)
		must(t, err)
		if clear := bytes.Contains(text, []byte("planted")); clear != (key == nil) {
			t.Errorf("with the key %v, the log is %s", key, text)
		}
		for length := len(text); length >= 0; length -= 1 + random.IntN(20) {
			must(t, os.Truncate(path, int64(length)))
			entries := bytes.Count(text[:length], []byte("\n")) - 2 // after the header and the plan
			log, err := Read(path, unseal)
			if entries < 0 {
				if err == nil {
					t.Fatalf("%d bytes, without the plan, were read", length)
				}
				continue
			}
			if must(t, err); len(log.Calls) != (entries+1)/2 {
				t.Fatalf("%d entries gave %d calls", entries, len(log.Calls))
			}
			for i, got := range log.Calls {
				want := calls[i]
				if 2*i+1 == entries {
					want.Answer = nil
				}
				if !reflect.DeepEqual(*got, want) {
					t.Fatalf("call %d is %+v, and not %+v", i, got, want)
				}
			}
		}
	}
}

func TestADamagedLogIsRefused(t *testing.T) {
	path := write(t, nil, []Call{{Type: "a", Action: plans.Create, Answer: []byte("x")}})
	text, err := os.ReadFile(path)
	must(t, err)
	for _, c := range []struct{ old, spoiled, want string }{
		{`"version":1`, `"version":2`, "has version 2"},
		{`"call"`, `"cell"`, "line 3"},
		{`"number":1,"answer"`, `"number":2,"answer"`, "line 4"},
	} {
		must(t, os.WriteFile(path, bytes.Replace(text, []byte(c.old), []byte(c.spoiled), 1), 0o600))
		if _, err := Read(path, unseal); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v", c.spoiled, err)
		}
	}
}

func TestLogsOfVersion1Open(t *testing.T) {
	for _, name := range []string{"clear-1.log", "encrypted-1.log"} {
		log, err := Read(filepath.Join("testdata", name), unseal)
		must(t, err)
		operations, unplaced := log.Operations(nil)
		if string(log.Plan) != "a plan" || len(log.Secrets) != 1 || len(operations) != 2 || unplaced != nil {
			t.Fatalf("%s: %+v", name, log)
		}
		if done, open := operations[0], operations[1]; done.Address != "a.first" || string(done.Answer()) != "made" || open.Call == nil || open.Answer() != nil {
			t.Errorf("%s: %+v and %+v", name, done, open)
		}
	}
}
