package config

import (
	"bytes"
	"encoding/json"
	"maps"
	"path/filepath"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// EncryptionFiles returns the module's files by name, cut down to the encryption block and
// what that may refer to. They make a module that encrypts its state as this one does, and needs no init.
func (m *Module) EncryptionFiles() map[string][]byte {
	cut := map[string][]byte{}
	for _, file := range m.Files {
		name := filepath.Base(file.Body.MissingItemRange().Filename)
		body, native := file.Body.(*hclsyntax.Body)
		if !native {
			cut[name] = encryptionInJSON(file.Bytes)
			continue
		}
		var text bytes.Buffer
		for _, block := range body.Blocks {
			if block.Type == "variable" || block.Type == "locals" {
				text.Write(block.Range().SliceBytes(file.Bytes))
				text.WriteString("\n")
			}
			for _, inner := range block.Body.Blocks {
				if block.Type == "terraform" && inner.Type == "encryption" {
					text.WriteString("terraform {\n" + string(inner.Range().SliceBytes(file.Bytes)) + "\n}\n")
				}
			}
		}
		cut[name] = text.Bytes()
	}
	return cut
}

func encryptionInJSON(text []byte) []byte {
	var blocks map[string]json.RawMessage
	var settings []map[string]json.RawMessage
	_ = json.Unmarshal(text, &blocks) // the engine has accepted the file
	if json.Unmarshal(blocks["terraform"], &settings) != nil {
		settings = make([]map[string]json.RawMessage, 1)
		_ = json.Unmarshal(blocks["terraform"], &settings[0])
	}
	for _, block := range settings {
		maps.DeleteFunc(block, func(name string, _ json.RawMessage) bool { return name != "encryption" })
	}
	maps.DeleteFunc(blocks, func(name string, _ json.RawMessage) bool { return name != "variable" && name != "locals" })
	if len(settings) > 1 || len(settings) == 1 && len(settings[0]) > 0 {
		blocks["terraform"] = jsontree.Marshal(settings)
	}
	return jsontree.Marshal(blocks)
}
