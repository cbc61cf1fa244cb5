package plans_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/plans"
)

const oneUpdate = `{"format_version": "1.2", "planned_values": {}, "resource_changes": [
  {"address": "db.main", "change": {"actions": ["update"],
    "before": {"size": 1, "users": [{"name": "app", "password": "old-secret"}]},
    "after": {"size": 9007199254740993, "users": [{"name": "app", "password": "new-secret"}]},
    "after_unknown": {"endpoint": true},
    "before_sensitive": {"users": true}, "after_sensitive": {"users": [{"password": true}]}}},
  {"address": "db.other", "change": {"actions": ["no-op"]}}]}`

func ExampleValue() {
	plan, _ := plans.Parse([]byte(oneUpdate)) // a run's result has one already
	after := plan.Changes[0].After
	fmt.Println(after.Get("users", "0"))
	fmt.Println(after.Get("size"), after.Get("endpoint").IsKnown())

	password, _ := after.Get("users", "0", "password").Reveal()
	fmt.Println(password)
	// Output:
	// {"name":"app","password":"(sensitive value)"}
	// 9007199254740993 false
	// "new-secret"
}

func TestAMaskIsNeverTakenForData(t *testing.T) {
	plan, _ := plans.Parse([]byte(oneUpdate))
	text, _ := json.Marshal(plan)
	var stored plans.Plan
	if err := json.Unmarshal(text, &stored); err != nil || strings.Contains(string(text), "secret") {
		t.Fatal(err, string(text))
	}
	var s string
	if plan.Changes[0].Before.Get("users", "0", "name").Decode(&s) == nil {
		t.Error("a part of a sensitive value was decoded without Reveal")
	}
	if _, err := stored.Changes[0].Before.Get("users", "0", "password").Reveal(); err == nil {
		t.Error("a stored mask was revealed")
	}
	if err := stored.Changes[0].After.Get("users", "0", "name").Decode(&s); err != nil || s != "app" || stored.Summary() != (plans.Summary{Change: 1}) {
		t.Error(s, err, stored.Summary())
	}
}

func TestDecodingOutputs(t *testing.T) {
	outputs := plans.Outputs{
		"vpc_id": {Value: plans.NewValue(json.RawMessage(`"vpc-1"`), false)},
		"token":  {Value: plans.NewValue(json.RawMessage(`"t0ken"`), true)},
	}
	var named struct {
		VPC      string `json:"vpc_id"`
		Token    string
		Optional *string
	}
	if err := outputs.Decode(&named); err != nil || named.VPC != "vpc-1" || named.Token != "t0ken" {
		t.Error(named, err)
	}
	var mistyped struct {
		VPC string `json:"vpcid"`
	}
	if outputs.Decode(&mistyped) == nil || outputs.Decode(new(map[string]any)) == nil {
		t.Error("a missing output, or a sensitive one that was not named, was decoded")
	}
}

func TestOtherJSONIsNoPlan(t *testing.T) {
	for _, text := range []string{`{"format_version": "1.0", "values": {}}`, `{"format_version": "2.0", "planned_values": {}}`, "text"} {
		if _, err := plans.Parse([]byte(text)); err == nil {
			t.Errorf("%s was read as a plan", text)
		}
	}
}
