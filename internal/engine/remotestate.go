package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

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

// LentState is a file that some instances of a terraform_remote_state block are to read in place of their own state.
type LentState struct {
	Path string
	// When picks the instances by their arguments, such as "config.key". Nil picks them all.
	When map[string]string
}

// RedirectRemoteState returns the override that makes a terraform_remote_state block read the
// files. Original holds the text of the block's arguments, and is needed only for a When.
func RedirectRemoteState(name string, original map[string]string, lent []LentState) string {
	text := func(value string) string { return string(hclwrite.TokensForValue(cty.StringVal(value)).Bytes()) }
	own := func(argument string) string { return "(\n" + cmp.Or(original[argument], "null") + "\n)" }
	const frame = "data %q %s {\nbackend = %s\nworkspace = %s\nconfig = %s\n}\n"
	if lent[0].When == nil {
		return fmt.Sprintf(frame, RemoteStateType, text(name), text(LocalBackend), text(DefaultWorkspace), "{ path = "+text(lent[0].Path)+" }")
	}
	// The choice is an index into a tuple, whose elements may differ in type. Zero leaves an instance as it is.
	choice, configs := "(\n", own("config")
	for i, state := range lent {
		tests := []string{fmt.Sprintf("coalesce(%s, %s) == %s", own("workspace"), text(DefaultWorkspace), text(cmp.Or(state.When["workspace"], DefaultWorkspace)))}
		for _, setting := range slices.Sorted(maps.Keys(state.When)) {
			steps := strings.Split(setting, ".")
			value := own(steps[0])
			for _, step := range steps[1:] {
				value += "[" + text(step) + "]"
			}
			if setting != "workspace" {
				tests = append(tests, "tostring("+value+") == "+text(state.When[setting]))
			}
		}
		choice += fmt.Sprintf("try(%s, false) ? %d :\n", strings.Join(tests, " && "), i+1)
		configs += ", { path = " + text(state.Path) + " }"
	}
	choice += "0)"
	either := func(argument, lentValue string) string {
		return fmt.Sprintf("[%s, %s][min(%s, 1)]", own(argument), text(lentValue), choice)
	}
	return fmt.Sprintf(frame, RemoteStateType, text(name), either("backend", LocalBackend), either("workspace", DefaultWorkspace), "["+configs+"]["+choice+"]")
}

// ReadInTheClear returns the settings by which OpenTofu decrypts nothing for these instances of terraform_remote_state.
func ReadInTheClear(addresses []string) string {
	var targets strings.Builder
	for _, address := range addresses {
		name := strings.TrimPrefix(strings.Replace(address, "data."+RemoteStateType+".", "", 1), "module.")
		fmt.Fprintf(&targets, "remote_state_data_source %s {\nmethod = method.unencrypted.tfrun\n}\n", hclwrite.TokensForValue(cty.StringVal(name)).Bytes())
	}
	return "encryption {\nmethod \"unencrypted\" \"tfrun\" {}\nremote_state_data_sources {\n" + targets.String() + "}\n}\n"
}
