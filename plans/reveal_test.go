package plans_test

import (
	"encoding/json"
	"fmt"

	"github.com/tfrun-sdk/tfrun/plans"
)

func ExampleOutputs_Reveal() {
	outputs := plans.Outputs{
		"quota":    {Value: plans.NewValue(json.RawMessage(`9007199254740993`), false)},
		"password": {Value: plans.NewValue(json.RawMessage(`"hunter2"`), true)},
	}
	var ordinary, all map[string]any
	err := outputs.WithoutSensitive().Decode(&ordinary)
	fmt.Println(ordinary, err)

	revealed, err := outputs.Reveal()
	if err == nil {
		err = revealed.Decode(&all)
	}
	fmt.Println(all, err, outputs["password"].Value)
	// Output:
	// map[quota:9007199254740993] <nil>
	// map[password:hunter2 quota:9007199254740993] <nil> "(sensitive value)"
}
