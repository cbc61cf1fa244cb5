package state

import (
	"fmt"
	"path"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Provider is the provider configuration that manages an instance.
type Provider struct {
	// Module holds the configuration.
	Module ModulePath
	// Name is the provider's type, such as "aws".
	Name string
	// Source is such as "registry.terraform.io/hashicorp/aws". States older than Terraform 0.13 have none.
	Source string
	Alias  string
	// Key is set for an OpenTofu provider configuration with for_each.
	Key Key
}

// parseProvider reads `module.m.provider["host/namespace/aws"].alias`, the older `provider.aws.alias`, and the
// oldest `aws.alias`.
func parseProvider(s string) (*Provider, error) {
	invalid := fmt.Errorf("%.200q is not the address of a provider", s)
	if len(s) > maxAddressLen {
		return nil, invalid
	}
	traversal, problems := hclsyntax.ParseTraversalAbs([]byte(s), "", hcl.InitialPos)
	if problems.HasErrors() {
		// Terraform 0.11 accepted aliases that are not identifiers.
		if name, alias, ok := strings.Cut(strings.TrimPrefix(s, "provider."), "."); ok && !strings.Contains(s, `"`) {
			return &Provider{Name: name, Alias: alias}, nil
		}
		return nil, invalid
	}
	parts, err := namedParts(traversal)
	if err != nil {
		return nil, invalid
	}
	var steps []ModuleStep
	for len(parts) > 2 && parts[0].Name == "module" {
		steps, parts = append(steps, parts[1]), parts[2:]
	}
	p := &Provider{Module: NewModulePath(steps...)}
	if source, ok := parts[0].Key.AsString(); ok {
		p.Source, p.Name = source, path.Base(source)
	} else {
		if parts[0].Name == "provider" && len(parts) > 1 {
			parts = parts[1:]
		}
		p.Name = parts[0].Name
	}
	if len(parts) > 1 {
		p.Alias, p.Key = parts[1].Name, parts[1].Key
	}
	return p, nil
}
