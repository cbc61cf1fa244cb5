package plans

import (
	"fmt"
	"maps"
)

// Reveal returns the outputs with nothing masked, so that [Outputs.Decode] can
// store all of them in a map. It fails where [Value.Reveal] does.
func (o Outputs) Reveal() (Outputs, error) {
	revealed := make(Outputs, len(o))
	for name, output := range o {
		value, err := output.Value.Reveal()
		if err != nil {
			return nil, fmt.Errorf("output %q: %w", name, err)
		}
		revealed[name] = Output{Value: value, Type: output.Type}
	}
	return revealed, nil
}

// WithoutSensitive returns the outputs that have no sensitive part.
func (o Outputs) WithoutSensitive() Outputs {
	ordinary := maps.Clone(o)
	maps.DeleteFunc(ordinary, func(_ string, output Output) bool { return output.Value.IsSensitive() })
	return ordinary
}
