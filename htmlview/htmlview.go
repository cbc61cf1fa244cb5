// Package htmlview writes a run as one HTML page, with its digest, its problems and a
// timeline of the apply. The page needs no other file, no script and no network. It is a
// package of its own, so that other hosts do not link html/template.
package htmlview

import (
	"context"
	_ "embed" // for the page
	"fmt"
	"html/template"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/views"
)

//go:embed report.html
var pageText string

// New returns a view that writes the page to w when the run finishes. It serves one run
// at a time, or one command over many roots.
func New(w io.Writer) views.View {
	v := &view{w: w}
	v.reset()
	return v
}

type view struct {
	w     io.Writer
	own   *run
	roots map[string]*root
	// perRoot hands each root's events to its run.
	perRoot views.View
}

// root is a root's outcome, and its latest run if it had one.
type root struct {
	views.RootResult
	Run *run
}

// Anchor is the id of the root's part of the page.
func (r *root) Anchor() string { return anchor(r.Name) }

// Destroys reports whether the root's plan removes an object.
func (r *root) Destroys() bool { return r.Result != nil && r.Result.Planned.Remove > 0 }

func (v *view) reset() {
	v.own = &run{}
	v.roots = map[string]*root{}
	v.perRoot = views.PerRoot(func(e views.RootStarted) views.View {
		v.roots[e.Root] = &root{Run: &run{root: e.Root}}
		return v.roots[e.Root].Run
	})
}

func (*view) ShowsDiff() bool { return true }

func (v *view) Render(ctx context.Context, event views.Event) error {
	switch e := event.(type) {
	case views.RootFinished:
		if v.roots[e.Root] == nil {
			v.roots[e.Root] = &root{}
		}
		v.roots[e.Root].RootResult = e.Result
	case views.Finished:
		defer v.reset()
		if err := v.own.Render(ctx, event); err != nil {
			return err
		}
		return v.write()
	}
	if event.Header().Root != "" {
		return v.perRoot.Render(ctx, event)
	}
	return v.own.Render(ctx, event)
}

func (v *view) write() error {
	page, err := template.New("report").Funcs(template.FuncMap{"sourceLines": sourceLines}).Parse(pageText)
	if err != nil {
		return err
	}
	roots := slices.SortedFunc(maps.Values(v.roots), func(a, b *root) int { return a.Compare(b.RootResult) })
	runs := map[string]*run{"": v.own}
	for name, root := range v.roots {
		if root.Run != nil {
			runs[name] = root.Run
		}
	}
	var text strings.Builder
	err = page.Execute(&text, struct {
		Run    *run
		Roots  []*root
		Digest *digest
	}{v.own, roots, digestOf(runs)})
	if err != nil {
		return err
	}
	// A browser, like a terminal, obeys the characters that reverse the direction of text.
	_, err = io.WriteString(v.w, views.SafeText(text.String()))
	return err
}

// sourceLines numbers the lines that a diagnostic quotes.
func sourceLines(snippet *diags.Snippet) string {
	var lines []string
	for i, code := range strings.Split(snippet.Code, "\n") {
		lines = append(lines, fmt.Sprintf("%d: %s", snippet.StartLine+i, code))
	}
	for _, value := range snippet.Values {
		lines = append(lines, value.Traversal+" "+value.Statement)
	}
	return strings.Join(lines, "\n")
}
