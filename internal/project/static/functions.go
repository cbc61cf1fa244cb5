package static

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	ctyyaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

var errUnknown = errors.New("the value is not known")

// body is a function's work. Its error makes the result unknown, and so never leads try to a
// fallback: the fault may be this package's, and not the configuration's.
type body func(args []cty.Value) (cty.Value, error)

func (work body) function() function.Function {
	return function.New(&function.Spec{
		VarParam: &function.Parameter{Type: cty.DynamicPseudoType, AllowNull: true, AllowUnknown: true, AllowDynamicType: true},
		Type:     function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			if len(args) == 0 {
				return cty.DynamicVal, nil
			}
			if value, err := work(args); err == nil {
				return value, nil
			}
			return cty.DynamicVal, nil
		},
	})
}

var unknownFunction = body(func([]cty.Value) (cty.Value, error) { return cty.NilVal, errUnknown }).function()

// of converts the arguments for a library's function, as a call in HCL does.
func of(f function.Function) body {
	return func(args []cty.Value) (_ cty.Value, err error) {
		converted := make([]cty.Value, len(args))
		for i, arg := range args {
			parameter := f.VarParam()
			if i < len(f.Params()) {
				parameter = &f.Params()[i]
			}
			if parameter == nil {
				return cty.NilVal, errUnknown
			}
			if converted[i], err = convert.Convert(arg, parameter.Type); err != nil {
				return cty.NilVal, err
			}
		}
		return f.Call(converted)
	}
}

// onTexts is a function of so many known strings.
func onTexts(count int, work func(texts []string) (cty.Value, error)) body {
	return func(args []cty.Value) (cty.Value, error) {
		var texts []string
		for _, arg := range args {
			if text, known := config.ValueText(arg); known {
				texts = append(texts, text)
			}
		}
		if len(texts) != count || len(args) != count {
			return cty.NilVal, errUnknown
		}
		return work(texts)
	}
}

func onText(change func(string) string) body {
	return onTexts(1, func(texts []string) (cty.Value, error) { return cty.StringVal(change(texts[0])), nil })
}

func testOfTexts(test func(a, b string) bool) body {
	return onTexts(2, func(texts []string) (cty.Value, error) { return cty.BoolVal(test(texts[0], texts[1])), nil })
}

// pureFunctions gives those of the engines' functions that a library has, and the few others that names are made with.
func pureFunctions() map[string]function.Function {
	same := func(args []cty.Value) (cty.Value, error) { return args[0], nil }
	bodies := map[string]body{
		"basename": onText(path.Base), "dirname": onText(path.Dir), "sensitive": same, "nonsensitive": same,
		"startswith": testOfTexts(strings.HasPrefix), "endswith": testOfTexts(strings.HasSuffix), "strcontains": testOfTexts(strings.Contains),
		"coalesce": coalesce, "length": length, "lookup": lookup, "replace": replace,
		"jsondecode": decoding(stdlib.JSONDecodeFunc), "yamldecode": decoding(ctyyaml.YAMLDecodeFunc),
	}
	anyType := cty.DynamicPseudoType
	for name, f := range map[string]function.Function{
		"abs": stdlib.AbsoluteFunc, "ceil": stdlib.CeilFunc, "chomp": stdlib.ChompFunc, "chunklist": stdlib.ChunklistFunc,
		"coalescelist": stdlib.CoalesceListFunc, "compact": stdlib.CompactFunc, "concat": stdlib.ConcatFunc, "contains": stdlib.ContainsFunc,
		"csvdecode": stdlib.CSVDecodeFunc, "distinct": stdlib.DistinctFunc, "element": stdlib.ElementFunc, "flatten": stdlib.FlattenFunc,
		"floor": stdlib.FloorFunc, "format": stdlib.FormatFunc, "formatlist": stdlib.FormatListFunc, "indent": stdlib.IndentFunc,
		"join": stdlib.JoinFunc, "jsonencode": stdlib.JSONEncodeFunc, "keys": stdlib.KeysFunc, "lower": stdlib.LowerFunc,
		"max": stdlib.MaxFunc, "merge": stdlib.MergeFunc, "min": stdlib.MinFunc, "parseint": stdlib.ParseIntFunc,
		"range": stdlib.RangeFunc, "regex": stdlib.RegexFunc, "regexall": stdlib.RegexAllFunc, "reverse": stdlib.ReverseListFunc,
		"setintersection": stdlib.SetIntersectionFunc, "setproduct": stdlib.SetProductFunc, "setsubtract": stdlib.SetSubtractFunc,
		"setunion": stdlib.SetUnionFunc, "slice": stdlib.SliceFunc, "sort": stdlib.SortFunc, "split": stdlib.SplitFunc,
		"strrev": stdlib.ReverseFunc, "substr": stdlib.SubstrFunc, "title": stdlib.TitleFunc, "trim": stdlib.TrimFunc,
		"trimprefix": stdlib.TrimPrefixFunc, "trimspace": stdlib.TrimSpaceFunc, "trimsuffix": stdlib.TrimSuffixFunc,
		"upper": stdlib.UpperFunc, "values": stdlib.ValuesFunc, "yamlencode": ctyyaml.YAMLEncodeFunc, "zipmap": stdlib.ZipmapFunc,
		"tobool": stdlib.MakeToFunc(cty.Bool), "tonumber": stdlib.MakeToFunc(cty.Number), "tostring": stdlib.MakeToFunc(cty.String),
		"tolist": stdlib.MakeToFunc(cty.List(anyType)), "tomap": stdlib.MakeToFunc(cty.Map(anyType)), "toset": stdlib.MakeToFunc(cty.Set(anyType)),
	} {
		bodies[name] = of(f)
	}
	functions := asFunctions(bodies)
	functions["try"] = tryfunc.TryFunc
	functions["can"] = tryfunc.CanFunc
	return functions
}

func asFunctions(bodies map[string]body) map[string]function.Function {
	functions := map[string]function.Function{}
	for name, work := range bodies {
		functions[name] = work.function()
		functions["core::"+name] = functions[name]
	}
	return functions
}

// decoding keeps a decoder from text so large that it may nest without end.
func decoding(f function.Function) body {
	const largest = 1 << 20
	return func(args []cty.Value) (cty.Value, error) {
		if text, _ := config.ValueText(args[0]); len(text) > largest {
			return cty.NilVal, errUnknown
		}
		return of(f)(args)
	}
}

// coalesce is the library's, but that it passes over empty strings too.
func coalesce(args []cty.Value) (cty.Value, error) {
	for i, arg := range args {
		if arg.RawEquals(cty.StringVal("")) {
			args[i] = cty.NullVal(cty.String)
		}
	}
	return stdlib.Coalesce(args...)
}

func length(args []cty.Value) (cty.Value, error) {
	switch kind := args[0].Type(); {
	case kind == cty.String:
		return stdlib.Strlen(args[0])
	case kind.IsObjectType():
		return cty.NumberIntVal(int64(len(kind.AttributeTypes()))), nil
	}
	return stdlib.Length(args[0])
}

// lookup needs no default, takes null for one, and gives a known member of a map that is only partly known.
func lookup(args []cty.Value) (cty.Value, error) {
	if len(args) < 2 {
		return cty.NilVal, errUnknown
	}
	value, mistakes := hcl.Index(args[0], args[1], nil)
	if mistakes.HasErrors() && len(args) == 3 {
		return args[2], nil
	}
	return value, nil
}

// replace takes a text between slashes as a regular expression.
func replace(args []cty.Value) (cty.Value, error) {
	return onTexts(3, func(texts []string) (cty.Value, error) {
		if old := texts[1]; len(old) > 1 && old[0] == '/' && old[len(old)-1] == '/' {
			return of(stdlib.RegexReplaceFunc)([]cty.Value{args[0], cty.StringVal(old[1 : len(old)-1]), args[2]})
		}
		return of(stdlib.ReplaceFunc)(args)
	})(args)
}

// context has all the functions.
func (r *Root) context() *hcl.EvalContext {
	if r.functions == nil {
		r.functions = r.library.pure.NewChild()
		r.functions.Functions = asFunctions(map[string]body{
			"abspath":      onText(func(name string) string { return filepath.ToSlash(r.resolve(name)) }),
			"file":         onTexts(1, r.file),
			"fileexists":   onTexts(1, r.fileExists),
			"fileset":      onTexts(2, r.fileSet),
			"templatefile": r.templateFile,
		})
	}
	return r.functions
}

func (r *Root) resolve(name string) string {
	return filepath.Clean(files.Resolve(r.Tree.Root.Dir, filepath.FromSlash(name)))
}

func (r *Root) file(names []string) (cty.Value, error) {
	const largest = 4 << 20
	if info, err := os.Stat(r.resolve(names[0])); err != nil || !info.Mode().IsRegular() || info.Size() > largest {
		return cty.NilVal, errUnknown
	}
	text, err := os.ReadFile(r.resolve(names[0]))
	return cty.StringVal(string(text)), err
}

func (r *Root) fileExists(names []string) (cty.Value, error) {
	if strings.HasPrefix(names[0], "~") {
		return cty.NilVal, errUnknown
	}
	return cty.BoolVal(files.Exists(r.resolve(names[0]))), nil
}

func (r *Root) fileSet(texts []string) (cty.Value, error) {
	if strings.HasPrefix(texts[0], "~") || !fs.ValidPath(path.Clean(texts[1])) {
		return cty.NilVal, errUnknown
	}
	var names []cty.Value
	err := doublestar.GlobWalk(os.DirFS(r.resolve(texts[0])), path.Clean(texts[1]), func(name string, _ fs.DirEntry) error {
		names = append(names, cty.StringVal(name))
		if len(names) > mostInstances {
			return errUnknown
		}
		return nil
	}, doublestar.WithFilesOnly())
	if len(names) == 0 {
		return cty.SetValEmpty(cty.String), err
	}
	return cty.SetVal(names), err
}

func (r *Root) templateFile(args []cty.Value) (value cty.Value, err error) {
	err = errUnknown
	if name, known := config.ValueText(args[0]); known && len(args) == 2 {
		r.inTemplate(name, args[1], func(at place, template hclsyntax.Expression) { value, err = at.value(template), nil })
	}
	return value, err
}

// inTemplate calls work with a template file's expression, unless the file cannot be read.
func (r *Root) inTemplate(name string, variables cty.Value, work func(place, hclsyntax.Expression)) {
	const deepest = 8
	content, err := r.file([]string{name})
	if err != nil || r.templates >= deepest || textfile.CheckTemplate([]byte(content.AsString())) != nil {
		return
	}
	template, mistakes := hclsyntax.ParseTemplate([]byte(content.AsString()), name, hcl.InitialPos)
	if mistakes.HasErrors() {
		return
	}
	at := place{instance: r.top, inTemplate: true, bound: map[string]cty.Value{}}
	if kind := variables.Type(); variables.IsKnown() && !variables.IsNull() && (kind.IsObjectType() || kind.IsMapType()) {
		maps.Copy(at.bound, variables.AsValueMap())
	}
	r.templates++
	work(at, template)
	r.templates--
}
