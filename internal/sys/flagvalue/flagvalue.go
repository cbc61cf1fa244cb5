// Package flagvalue binds flags to struct fields, in both directions: a value
// parses into its field, and says what the field holds as flag text.
package flagvalue

import (
	"errors"
	"flag"
	"strconv"
	"strings"
	"time"
)

// Value is a flag.Value that is bound to a field.
type Value struct {
	// Parse stores one occurrence of the flag. Its error must not quote the text,
	// which may be a secret.
	Parse func(text string) error
	// Texts gives one text for each occurrence that would set the field to what
	// it holds, and none for the zero value.
	Texts  func() []string
	IsBool bool
}

// Set implements flag.Value.
func (v Value) Set(text string) error { return v.Parse(text) }

// String implements flag.Value.
func (v Value) String() string {
	if v.Texts == nil {
		return ""
	}
	return strings.Join(v.Texts(), ",")
}

// IsBoolFlag tells the flag package that no text need follow.
func (v Value) IsBoolFlag() bool { return v.IsBool }

// TakesText reports whether text must follow the flag. The value may be a host's own.
func TakesText(v flag.Value) bool {
	b, ok := v.(interface{ IsBoolFlag() bool })
	return !ok || !b.IsBoolFlag()
}

func scalar[T comparable](field *T, parse func(string) (T, error), format func(T) string, expected string) Value {
	return Value{
		Parse: func(text string) error {
			parsed, err := parse(text)
			if err != nil {
				return errors.New(expected)
			}
			*field = parsed
			return nil
		},
		Texts: func() []string {
			if *field == *new(T) {
				return nil
			}
			return []string{format(*field)}
		},
	}
}

func boolean(field *bool, inverted bool) Value {
	v := scalar(field, func(text string) (bool, error) {
		b, err := strconv.ParseBool(text)
		return b != inverted, err
	}, func(b bool) string { return strconv.FormatBool(b != inverted) }, "true or false")
	v.IsBool = true
	return v
}

// Bool binds a flag that is off by default.
func Bool(field *bool) Value { return boolean(field, false) }

// Not binds a flag that is on by default to a field that says it is off.
func Not(field *bool) Value { return boolean(field, true) }

// String binds text.
func String(field *string) Value {
	return scalar(field, func(s string) (string, error) { return s, nil }, func(s string) string { return s }, "")
}

// Positive binds a whole number above zero.
func Positive(field *int) Value {
	return scalar(field, func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if n < 1 {
			err = strconv.ErrRange
		}
		return n, err
	}, strconv.Itoa, "a whole number above zero")
}

// Duration binds a length of time.
func Duration(field *time.Duration) Value {
	return scalar(field, time.ParseDuration, time.Duration.String, `a duration with its unit, such as "30s"`)
}

// List binds a flag that may be repeated.
func List(field *[]string) Value {
	return Value{
		Parse: func(text string) error { *field = append(*field, text); return nil },
		Texts: func() []string { return *field },
	}
}
