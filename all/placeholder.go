package all

import (
	"fmt"
	"hash/crc32"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

const placeholderWord = "placeholder"

// fill returns a JSON tree with a placeholder of the wanted type at each part that unknown marks.
// The known parts stay, and so does the length of a list. Name says which output or part it is.
func fill(value, unknown any, wanted cty.Type, name string) any {
	switch marks := unknown.(type) {
	case bool:
		if marks {
			return placeholder(wanted, name)
		}
	case []any:
		known, _ := value.([]any)
		filled := make([]any, max(len(known), len(marks)))
		copy(filled, known)
		for i, mark := range marks {
			filled[i] = fill(filled[i], mark, partOf(wanted, strconv.Itoa(i)), fmt.Sprint(name, "-", i))
		}
		return filled
	case map[string]any:
		known, _ := value.(map[string]any)
		filled := map[string]any{}
		maps.Copy(filled, known)
		for key, mark := range marks {
			filled[key] = fill(filled[key], mark, partOf(wanted, key), name+"-"+key)
		}
		return filled
	}
	return value
}

// partOf gives the type of an element or an attribute.
func partOf(whole cty.Type, key string) cty.Type {
	index, err := strconv.Atoi(key)
	switch {
	case whole.IsCollectionType():
		return whole.ElementType()
	case whole.IsObjectType() && whole.HasAttribute(key):
		return whole.AttributeType(key)
	case whole.IsTupleType() && err == nil && index < whole.Length():
		return whole.TupleElementType(index)
	}
	return cty.DynamicPseudoType
}

// placeholder makes up a value. A collection gets one element, so that indexing it works.
func placeholder(wanted cty.Type, name string) any {
	switch {
	case wanted == cty.Number:
		return 1
	case wanted == cty.Bool:
		return false
	case wanted.IsListType() || wanted.IsSetType():
		return fill(nil, []any{true}, wanted, name)
	case wanted.IsTupleType():
		return fill(nil, slices.Repeat([]any{true}, wanted.Length()), wanted, name)
	case wanted.IsMapType():
		return map[string]any{placeholderWord: placeholder(wanted.ElementType(), name)}
	case wanted.IsObjectType():
		object := map[string]any{}
		for key, kind := range wanted.AttributeTypes() {
			object[key] = placeholder(kind, name+"-"+key)
		}
		return object
	}
	if wanted == cty.DynamicPseudoType && namesList.MatchString(name) {
		return fill(nil, []any{true}, wanted, name)
	}
	return placeholderText(name)
}

// namesList fits the names that tell a list where nothing else does.
var namesList = regexp.MustCompile(`(^|_)(ids|arns|names|zones|azs|subnets|cidrs|blocks|ips|addresses|urls|hosts|servers|groups|list)$`)

// placeholderText differs from name to name, since a set would fold equal elements.
func placeholderText(name string) string {
	return inFormOf(name, placeholderWord+"-"+strings.Join(wordsOf(name), "-"))
}

func wordsOf(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == '_' || r == '-' })
}

// inFormOf gives a text one of the two common forms that providers check, if a word in the name tells so.
func inFormOf(name, text string) string {
	for _, word := range slices.Backward(wordsOf(name)) {
		switch word {
		case "arn", "arns":
			return "arn:aws:iam::000000000000:role/" + text
		case "cidr", "cidrs":
			return fmt.Sprintf("10.%d.0.0/16", crc32.ChecksumIEEE([]byte(text))%256)
		}
	}
	return text
}

// formStart fits the part of an ARN or a URL that its successor is likely to share.
var formStart = regexp.MustCompile(`^arn:([^:]*:){4}([a-z-]+[/:])?|^[a-z]+://`)

// inItsForm mends a placeholder whose name told nothing of its form, by the output's earlier value or by its source.
func (o output) inItsForm(made any) any {
	if list, isList := made.([]any); isList && len(list) == 1 {
		return []any{o.inItsForm(list[0])}
	}
	text, _ := made.(string)
	earlier := jsontree.Leaves(o.Before)
	_, isObject := o.Before.(map[string]any)
	switch {
	case !strings.HasPrefix(text, placeholderWord):
		return made
	case len(earlier) > 0 && !isObject && !o.Sensitive && formStart.MatchString(earlier[0]):
		return formStart.FindString(earlier[0]) + text
	}
	return inFormOf(o.Source, text)
}

// shapeOf gives the type that a JSON tree suggests, which is dynamic for null.
func shapeOf(value any) cty.Type {
	shape, _ := ctyjson.ImpliedType(jsontree.Marshal(value)) // any tree has one
	return shape
}

// withTypes returns the type that a value has in a state: the planned one, with the value's own shape wherever that is open or does not fit.
func withTypes(planned cty.Type, value any) cty.Type {
	if _, err := ctyjson.Unmarshal(jsontree.Marshal(value), planned); err == nil && !planned.HasDynamicTypes() {
		return planned
	}
	switch value := value.(type) {
	case map[string]any:
		members := map[string]cty.Type{}
		for key, member := range value {
			members[key] = withTypes(partOf(planned, key), member)
		}
		if len(value) > 0 || !planned.IsMapType() {
			return cty.Object(members)
		}
		return planned
	case []any:
		var elements []cty.Type
		for i, element := range value {
			elements = append(elements, withTypes(partOf(planned, strconv.Itoa(i)), element))
		}
		if len(value) > 0 || !planned.IsListType() && !planned.IsSetType() {
			return cty.Tuple(elements)
		}
		return planned
	}
	return shapeOf(value)
}
