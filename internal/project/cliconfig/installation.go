package cliconfig

import (
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/hcl"
	"github.com/hashicorp/hcl/hcl/ast"
)

// Method is one place from which the engine may install providers.
type Method struct {
	// Kind is such as "direct", "filesystem_mirror" or "network_mirror".
	Kind string `hcl:"-"`
	Path string `hcl:"path"`
	URL  string `hcl:"url"`
	// Template is an OCI mirror's.
	Template string   `hcl:"repository_template"`
	Include  []string `hcl:"include"`
	Exclude  []string `hcl:"exclude"`
}

// Offers reports whether the method is asked for the provider at a full address. A pattern without a host has the default registry.
func (m Method) Offers(address, registry string) bool {
	fits := func(pattern string) bool {
		parts := strings.Split(strings.ToLower(pattern), "/")
		if len(parts) == 2 {
			parts = append([]string{registry}, parts...)
		}
		return slices.EqualFunc(parts, strings.Split(address, "/"), func(wanted, part string) bool { return wanted == "*" || wanted == part })
	}
	return (len(m.Include) == 0 || slices.ContainsFunc(m.Include, fits)) && !slices.ContainsFunc(m.Exclude, fits)
}

// readInstallation notes what a file says of where providers come from.
func (c *Config) readInstallation(file *ast.File) (err error) {
	top, ok := file.Node.(*ast.ObjectList)
	if !ok {
		return nil
	}
	for _, block := range top.Filter("provider_installation").Items {
		c.Methods = append([]Method{}, c.Methods...)
		items := []*ast.ObjectItem{block} // JSON joins the name of a lone method to that of the block
		if body, ok := block.Val.(*ast.ObjectType); ok && len(block.Keys) == 0 {
			items = body.List.Items
		}
		for _, item := range items {
			m := Method{}
			if m.Kind, _ = item.Keys[0].Token.Value().(string); m.Kind != "dev_overrides" {
				err = errors.Join(err, hcl.DecodeObject(&m, item.Val))
				c.Methods = append(c.Methods, m)
			}
		}
	}
	return err
}
