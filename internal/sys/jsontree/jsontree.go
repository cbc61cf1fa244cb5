// Package jsontree holds JSON as maps and slices, with every digit of its numbers.
package jsontree

import (
	"bytes"
	"encoding/json"
	"errors"
)

// Decode is json.Unmarshal with numbers as json.Number wherever the target is an interface.
func Decode(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return errors.New("text after the JSON value")
	}
	return nil
}

// Parse returns the tree of a JSON value.
func Parse(data []byte) (tree any, err error) {
	err = Decode(data, &tree)
	return tree, err
}

// Tree is [Parse] for text that is known to be JSON, or that counts as null if it is not.
func Tree[Text ~string | ~[]byte](text Text) any {
	tree, err := Parse([]byte(text))
	if err != nil {
		return nil
	}
	return tree
}

// Marshal writes a value that is known to be encodable, without escaping HTML.
func Marshal(value any) []byte {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil {
		return []byte("null")
	}
	return bytes.TrimSuffix(b.Bytes(), []byte("\n"))
}

// Leaves returns the strings and numbers in a tree, as text.
func Leaves(tree any) (leaves []string) {
	AnyLeaf(tree, func(leaf any) bool {
		switch leaf := leaf.(type) {
		case string:
			leaves = append(leaves, leaf)
		case json.Number:
			leaves = append(leaves, leaf.String())
		}
		return false
	})
	return leaves
}
