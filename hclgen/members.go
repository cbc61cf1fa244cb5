package hclgen

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// member is an entry of a map or a field of a struct.
type member struct {
	name  string
	value reflect.Value
	// computed says that name is the code of an Expr.
	computed                                       bool
	isField, isBlock, isLabel, omitEmpty, omitZero bool
}

// omitted reports whether the member is left out of an object. A map's nil is data, and stays as null.
func (m member) omitted() bool {
	if !m.isField {
		return false
	}
	if kind := m.value.Kind(); m.omitEmpty && (kind == reflect.Map || kind == reflect.Slice) {
		return m.value.Len() == 0
	}
	return isNilValue(m.value) || (m.omitEmpty || m.omitZero) && m.value.IsZero()
}

// members returns the labels of v in order, and then its other members by name.
func (e *encoder) members(v reflect.Value) []member {
	all := e.collect(v, nil)
	slices.SortStableFunc(all, func(a, b member) int { return cmp.Compare(a.sortKey(), b.sortKey()) })
	for i := 1; i < len(all); i++ {
		if !all[i].isLabel && all[i].sortKey() == all[i-1].sortKey() {
			e.problem("%.200q is given twice", all[i].name)
		}
	}
	return all
}

func (m member) sortKey() string {
	switch {
	case m.isLabel:
		return ""
	case m.computed:
		return "2" + m.name
	}
	return "1" + m.name
}

func (e *encoder) collect(v reflect.Value, all []member) []member {
	switch kind := v.Kind(); {
	case isNilValue(v):
	case kind == reflect.Interface:
		all = e.collect(v.Elem(), all)
	case kind == reflect.Pointer:
		e.within(v, func() { all = e.collect(v.Elem(), all) })
	case kind == reflect.Map:
		for iter := v.MapRange(); iter.Next(); {
			m := e.key(iter.Key())
			m.value = iter.Value()
			all = append(all, m)
		}
	case kind == reflect.Struct:
		all = e.fields(v, all)
	default:
		e.problem("a body is a map or a tagged struct, not %s", v.Type())
	}
	return all
}

func (e *encoder) key(k reflect.Value) member {
	if k.Kind() == reflect.Interface {
		k = k.Elem()
	}
	if isNilValue(k) {
		e.problem("a map has a nil key")
		return member{}
	}
	var name string
	switch x := k.Interface().(type) {
	case Expr:
		return member{name: e.any(x), computed: true}
	case encoding.TextMarshaler:
		text, err := x.MarshalText()
		if err != nil {
			e.problem("%v", err)
		}
		name = string(text)
	default:
		switch {
		case k.Kind() == reflect.String:
			name = k.String()
		case k.CanInt():
			name = fmt.Sprint(k.Int())
		case k.CanUint():
			name = fmt.Sprint(k.Uint())
		default:
			e.problem("unsupported type %s as the key of a map", k.Type())
		}
	}
	// HCL normalises text, so two keys that differ in Go can be one.
	if utf8.ValidString(name) {
		name = norm.NFC.String(name)
	}
	return member{name: name}
}

func (e *encoder) fields(v reflect.Value, all []member) []member {
	t := v.Type()
	visible := 0
	for i := range t.NumField() {
		field := t.Field(i)
		if !field.IsExported() && (!field.Anonymous || !isStruct(field.Type)) {
			continue
		}
		visible++
		tag, tagged := field.Tag.Lookup("hcl")
		if !tagged {
			tag, tagged = field.Tag.Lookup("json")
		}
		options := strings.Split(tag, ",")
		m := member{name: options[0], value: v.Field(i), isField: true}
		inline := field.Anonymous && m.name == ""
		for _, option := range options[1:] {
			switch option {
			case "block":
				m.isBlock = true
			case "label":
				m.isLabel = true
			case "omitempty":
				m.omitEmpty = true
			case "omitzero":
				m.omitZero = true
			case "remain":
				inline = true
			case "attr", "optional": // So that a struct can serve gohcl too.
			default:
				e.problem("the field %s.%s has the unknown tag option %q", t, field.Name, option)
			}
		}
		switch {
		case tag == "-":
		case inline:
			all = e.collect(m.value, all)
		case !field.IsExported():
			e.problem("the field %s.%s has a name in its tag, but is not exported", t, field.Name)
		case !tagged || m.name == "" && !m.isLabel:
			e.problem("the field %s.%s needs a tag such as `hcl:\"name\"`, or `hcl:\"-\"` to leave it out", t, field.Name)
		default:
			all = append(all, m)
		}
	}
	if visible == 0 && t.NumField() > 0 {
		e.problem("unsupported type %s: it has no exported fields", t)
	}
	return all
}

func isStruct(t reflect.Type) bool {
	return t.Kind() == reflect.Struct || t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Struct
}
