package engine

import (
	"fmt"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// ImportBlock gives the block that brings the object with the id under an address. The id stays literal text.
func ImportBlock(address, id string) string {
	return fmt.Sprintf("import {\n  to = %s\n  id = %s\n}\n", address, hclwrite.TokensForValue(cty.StringVal(id)).Bytes())
}
