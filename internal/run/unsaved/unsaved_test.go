package unsaved

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
	"github.com/tfrun-sdk/tfrun/views"
)

func TestUnrecorded(t *testing.T) {
	saved, err := state.Read(strings.NewReader(`{"version": 4, "resources": [{"mode": "managed", "type": "a", "name": "b", "provider": "provider[\"x/y/a\"]", "instances": [
		{"index_key": 0, "attributes": {"id": "saved"}}, {"index_key": 1, "attributes": {"id": "older"}}]}]}`))
	if err != nil {
		t.Fatal(err)
	}
	missing := Unrecorded([]views.Operation{
		{Address: "a.b[0]", Action: plans.Create, ID: "saved"},
		{Address: "a.b[1]", Action: plans.Create, ID: "newer"},
		{Address: "a.b[2]", Action: plans.Create},
		{Address: "a.b[3]", Action: plans.Delete},
	}, saved)
	if got := fmt.Sprintf("%q", missing); got != `[{"a.b[1]" "newer" "import {\n  to = a.b[1]\n  id = \"newer\"\n}\n"} {"a.b[2]" "" ""}]` {
		t.Error(got)
	}
}
