package cliconfig

import (
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/hcl/ast"
)

// readInstallation notes what a file says of where providers come from.
func (c *Config) readInstallation(file *ast.File) {
	top, ok := file.Node.(*ast.ObjectList)
	if !ok {
		return
	}
	var words []string
	note := func(n ast.Node) (ast.Node, bool) {
		switch n := n.(type) {
		case *ast.ObjectKey:
			words = append(words, n.Token.Text)
		case *ast.LiteralType:
			isPath := unquoted(words[len(words)-1]) == "path"
			c.HasRelativeMirror = c.HasRelativeMirror || isPath && !filepath.IsAbs(unquoted(n.Token.Text))
			words = append(words, n.Token.Text)
		}
		return n, true
	}
	for _, item := range top.Items {
		if name := unquoted(item.Keys[0].Token.Text); name == "provider_installation" || name == "host" {
			ast.Walk(item, note)
		}
	}
	c.Installation += strings.Join(words, " ")
}

func unquoted(word string) string { return strings.Trim(word, `"`) }
