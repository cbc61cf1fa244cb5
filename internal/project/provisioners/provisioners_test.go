package provisioners

import (
	"reflect"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
)

func source(text string) planfile.Source {
	if strings.HasPrefix(text, "{") {
		return planfile.Source{Path: "main.tf.json", Text: []byte(text)}
	}
	return planfile.Source{Path: "main.tf", Text: []byte(text)}
}

func inJSON(provisioner string) string {
	return `{"resource": {"a": {"b": {"provisioner": [` + provisioner + `]}}}}`
}

func TestShieldClearsOneVariableAndKeepsTheRest(t *testing.T) {
	for text, others := range map[string]int{
		"resource \"a\" \"b\" {\n provisioner \"local-exec\" { command = \"x\" }\n}":                                        0,
		"resource \"a\" \"b\" {\r\n provisioner \"local-exec\" {\r\n command = <<E\r\nx\r\nE\r\n }\r\n}":                    0,
		"resource \"a\" \"b\" {\n provisioner \"local-exec\" {\n command = \"x\"\n environment = { A = 1 } # why\n }\n}":    1,
		"removed {\n from = a.b\n provisioner \"local-exec\" {\n when = destroy\n command = \"x\"\n environment = {}\n}\n}": 0,
		inJSON(`{"local-exec": {"command": "x"}}`):                                                                          0,
		inJSON(`{"local\u002dexec": {"command": "x", "environment": { }}}`):                                                 0,
		inJSON(`{"local-exec": {"command": "x", "environment": {"A": "1", "B": "2"}}}`):                                     2,
	} {
		changed, _, err := Shield([]planfile.Source{source(text)})
		if err != nil || len(changed) != 1 {
			t.Fatalf("%s: %v", text, err)
		}
		resources, _ := resourcesOf(changed[0], "")
		environment := attributeOf(resources[0].provisioners[0].Body, "environment")
		value, problems := environment.Expr.Value(&hcl.EvalContext{Functions: map[string]function.Function{"merge": stdlib.MergeFunc}})
		if problems.HasErrors() || value.LengthInt() != others+1 || value.GetAttr(engine.EnvReattach).AsString() != "" {
			t.Errorf("%s\nbecame\n%s\n%v", text, changed[0].Text, problems)
		}
	}
}

func TestShieldLeavesOrRefusesTheRest(t *testing.T) {
	if changed, _, err := Shield([]planfile.Source{source(`locals { a = "local-exec" }`)}); changed != nil || err != nil {
		t.Errorf("got %v, %v", changed, err)
	}
	if _, _, err := Shield([]planfile.Source{source(inJSON(`{"local-exec": {"command": "x", "environment": "${var.all}"}}`))}); err == nil {
		t.Error("an environment that cannot be added to was accepted")
	}
}

func TestRemoveKeepsTheDependencies(t *testing.T) {
	for _, text := range []string{`
resource "a" "b" {
  connection { host = c.host.ip }
  provisioner "remote-exec" { inline = [c.first.id] }
  provisioner "local-exec" {
    when    = destroy
    command = self.id
  }
  provisioner "local-exec" { command = "echo ${c.second[0].id}" }
}`, `{"resource": {"a": {"b": {
  "connection": {"host": "${c.host.ip}"},
  "provisioner": [
    {"remote-exec": {"inline": ["${c.first.id}"]}},
    {"local-exec": {"when": "destroy", "command": "${self.id}"}},
    {"local-exec": {"command": "echo ${c.second[0].id}"}}
  ]}}}}`} {
		changed, onCreate, err := Remove([]planfile.Source{source(text)})
		if err != nil || !reflect.DeepEqual(onCreate, map[Resource]int{{Address: "a.b"}: 2}) {
			t.Fatalf("got %v, %v", onCreate, err)
		}
		resources, _ := resourcesOf(changed[0], "")
		if r := resources[0]; r.provisioners != nil || len(r.connections) != 1 || !strings.Contains(string(changed[0].Text), "[c.first.id, c.host.ip, c.second[0].id]") {
			t.Errorf("got\n%s", changed[0].Text)
		}
	}
}
