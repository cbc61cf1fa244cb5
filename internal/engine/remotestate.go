package engine

import (
	"encoding/json"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// RemoteStateType is the data source that reads another root's outputs.
const RemoteStateType = "terraform_remote_state"

// StoredOutput is an output as a state file has it.
type StoredOutput struct {
	Value     json.RawMessage `json:"value"`
	Type      json.RawMessage `json:"type"`
	Sensitive bool            `json:"sensitive,omitempty"`
}

// StateWithOutputs returns a state file that every engine reads, with these outputs and no resource.
func StateWithOutputs(outputs map[string]StoredOutput) []byte {
	return jsontree.Marshal(map[string]any{
		"version": 4, "terraform_version": "1.0.0", "serial": 1, "lineage": "tfrun", "outputs": outputs, "resources": []any{},
	})
}

// RemoteStateFromFile returns the override that makes a terraform_remote_state block read a local file.
func RemoteStateFromFile(name, path string) string {
	file := hclwrite.NewEmptyFile()
	body := file.Body().AppendNewBlock("data", []string{RemoteStateType, name}).Body()
	body.SetAttributeValue("backend", cty.StringVal(LocalBackend))
	body.SetAttributeValue("workspace", cty.StringVal(DefaultWorkspace))
	body.SetAttributeValue("config", cty.ObjectVal(map[string]cty.Value{"path": cty.StringVal(path)}))
	return string(file.Bytes())
}
