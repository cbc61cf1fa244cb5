// Package streamtest holds the output of -json to its published schema.
package streamtest

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/views"
)

var schema = sync.OnceValues(func() (*jsonschema.Schema, error) {
	return jsonschema.NewCompiler().Compile(filepath.Join(testenv.Root(), "docs", "stream.schema.json"))
})

// Check requires each line to fit the schema, with the one version message of no root first
// and the one result last. It returns that result.
func Check(stream string) (views.Result, error) {
	compiled, err := schema()
	if err != nil {
		return views.Result{}, err
	}
	var last views.Event
	lines := strings.Split(strings.TrimSuffix(stream, "\n"), "\n")
	for i, line := range lines {
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(line))
		if err == nil {
			err = compiled.Validate(value)
		}
		last = views.Unmarshal([]byte(line))
		header := last.Header()
		if kind := header.Type; (kind == "version" && header.Root == "") != (i == 0) || (kind == "result") != (i == len(lines)-1) {
			err = errors.Join(err, errors.New("a stream has one version message first and one result last"))
		}
		if err != nil {
			return views.Result{}, fmt.Errorf("line %d: %w\n%s", i+1, err, line)
		}
	}
	finished, ok := last.(views.Finished)
	if !ok {
		return views.Result{}, errors.New("the result cannot be read")
	}
	return finished.Result, nil
}
