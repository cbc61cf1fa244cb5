package views_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/streamtest"
	"github.com/tfrun-sdk/tfrun/views"
)

func TestStreamVersion1OpensWhole(t *testing.T) {
	for name, kind := range map[string]diags.Kind{
		"terraform-succeeded": "", "terraform-failed": diags.KindResourceFailed,
		"tofu-succeeded": "", "tofu-failed": diags.KindResourceFailed,
	} {
		stream, err := os.ReadFile(filepath.Join("testdata", "stream-1.0", name+".jsonl"))
		if err != nil {
			t.Fatal(err)
		}
		result, err := streamtest.Check(string(stream))
		if err != nil || diags.KindOf(result.Err()) != kind {
			t.Fatalf("%s: got %+v, %v", name, result, err)
		}
		if kind == "" && result.Outputs["big"].Value.String() != "9007199254740993" {
			t.Errorf("%s: got the outputs %v", name, result.Outputs)
		}
		var last string
		for line := range strings.Lines(string(stream)) {
			switch views.Unmarshal([]byte(line)).(type) {
			case views.Unknown, views.Log:
				t.Errorf("%s: no type for %s", name, line)
			}
			last = line
		}
		var recorded, rewritten struct{ Result map[string]any }
		_ = json.Unmarshal([]byte(last), &recorded)
		_ = json.Unmarshal(views.Marshal(views.Finished{Result: result}), &rewritten)
		for member, want := range recorded.Result {
			if got := rewritten.Result[member]; !reflect.DeepEqual(got, want) {
				t.Errorf("%s: the result's %s is %v, want %v", name, member, got, want)
			}
		}
	}
}
