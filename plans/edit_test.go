package plans_test

import (
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/plans"
)

func editsOf(before, after any) string {
	change := plans.Change{Before: plans.NewValue(jsontree.Marshal(before), false), After: plans.NewValue(jsontree.Marshal(after), false)}
	var lines []string
	for _, edit := range change.Edits() {
		lines = append(append(lines, edit.String()), edit.Lines...)
	}
	return strings.Join(lines, "|")
}

func TestEdits(t *testing.T) {
	t.Parallel()
	type object = map[string]any
	rule := func(port int, from string) object { return object{"port": port, "protocol": "tcp", "from": from} }
	for want, pair := range map[string][2]any{
		`tags["Cost center"]: "a" -> "b"|tags.new: + 1`:    {object{"tags": object{"Cost center": "a"}}, object{"tags": object{"Cost center": "b", "new": 1}}},
		`[0]: + {"from":"any","port":22,"protocol":"tcp"}`: {[]any{rule(80, "a"), rule(443, "b")}, []any{rule(22, "any"), rule(80, "a"), rule(443, "b")}},
		`[0].from: "b" -> "any"`:                           {[]any{rule(80, "a"), rule(443, "b")}, []any{rule(443, "any"), rule(80, "a")}},
		`the order changes`:                                {[]any{1, 2}, []any{2, 1}},
		`p.Statement[0].Effect: "Deny" -> "Allow"`:         {object{"p": `{"Statement":[{"Effect":"Deny"}]}`}, object{"p": `{"Statement": [{"Effect": "Allow"}]}`}},
		`p: only the spelling changes`:                     {object{"p": `{"a":1,"b":2}`}, object{"p": `{"b": 2, "a": 1}`}},
		`"{\"a\":1}" -> "{\"a\":2,\"a\":1}"`:               {`{"a":1}`, `{"a":2,"a":1}`},
		`web.replicas: 2 -> 0`:                             {"web:\n  replicas: 2\n", "web:\n  replicas: 0\n"},
		`web.port: 80 -> "80"`:                             {"web:\n  port: 80\n", "web:\n  port: \"80\"\n"},
		`the text changes| b|-c|+rm -rf /| d`:              {"#!/bin/sh\na\nb\nc\nd\ne\n", "#!/bin/sh\na\nb\nrm -rf /\nd\ne\n"},
		`the text changes|-a: &x 1|+a: &x 2| b: *x`:        {"a: &x 1\nb: *x\n", "a: &x 2\nb: *x\n"},
		`list: only the spelling changes|name: - "gone"`:   {object{"list": nil, "name": "gone"}, object{"list": []any{}}},
	} {
		if got := editsOf(pair[0], pair[1]); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
