package views_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"
	"pgregory.net/rapid"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/streamtest"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

func ExampleFunc() {
	view := views.Func(func(_ context.Context, event views.Event) error {
		if e, ok := event.(views.Progress); ok && e.Stage == views.StageComplete {
			fmt.Println(e.Resource.Address, "is", e.ID)
		}
		return nil
	})
	line := `{"@level":"info","type":"apply_complete","hook":{"resource":{"addr":"aws_vpc.main"},"action":"create","id_value":"vpc-1"}}`
	_ = view.Render(context.Background(), views.Unmarshal([]byte(line)))
	// Output: aws_vpc.main is vpc-1
}

func play(t *testing.T, view views.View, events ...views.Event) {
	t.Helper()
	for _, event := range events {
		if err := view.Render(t.Context(), event); err != nil {
			t.Fatal(err)
		}
	}
}

// eventsWith puts the text everywhere that a provider or a resource name can.
func eventsWith(text string, resources int) []views.Event {
	d := diags.Diagnostic{
		Severity: diags.SeverityError, Summary: text, Detail: text, Address: text, Range: &diags.Range{Filename: text},
		Snippet: &diags.Snippet{Context: text, Code: text, HighlightEnd: 3, Values: []diags.SnippetValue{{Traversal: text, Statement: text}}},
	}
	plan := &plans.Plan{}
	for range resources {
		plan.Changes = append(plan.Changes, plans.Change{Address: text, Action: plans.Create})
	}
	plan.Changes = append(plan.Changes, plans.Change{Address: "db.last", Action: plans.Delete})
	result := views.NewResult("apply", diags.Diagnostics{d})
	result.Planned, result.Changed = plan.Summary(), true
	return []views.Event{
		views.Log{Meta: views.Meta{Message: text}},
		views.PlanReady{Plan: plan, LoadDiff: func(context.Context) (string, error) { return strings.Repeat("+ "+text+"\n", resources), nil }},
		views.Progress{Meta: views.Meta{Message: text}, Phase: views.PhaseApply, Stage: views.StageComplete, Resource: views.Resource{Address: text}, ID: text},
		views.Diagnostic{Diagnostic: d},
		views.Finished{Result: result},
	}
}

var hostile = rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{
	"\x1b]0;title\a", "\x1b[2J", "\u009b31m", "\r", "\n", "\n\n", "\u202e", "\xff", "`", "```", "~~~", "|", `\`, " ", "x",
	"<img src=x>", "</details>", "[link](http://x.test)", "www.x.test", "# heading", "*bold*",
}), 1, 8), func(parts []string) string { return strings.Join(parts, "") })

func TestTextStaysText(t *testing.T) {
	renderer := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe()))
	for seed := range 500 {
		text := hostile.Example(seed)
		var human, stream, markdown, logs, page bytes.Buffer
		play(t, views.Multi(views.NewHuman(&human), views.NewJSON(&stream), views.NewMarkdown(&markdown),
			views.NewSlog(slog.New(slog.NewJSONHandler(&logs, nil)))), eventsWith(text, 1)...)

		all := human.String() + stream.String() + markdown.String() + logs.String()
		if i := strings.IndexFunc(all, func(r rune) bool { return unicode.IsControl(r) && r != '\n' || r == '\u202e' }); i >= 0 {
			t.Fatalf("%q got through as %q", text, all[i:i+1])
		}
		if _, err := streamtest.Check(stream.String()); err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		if err := renderer.Convert(markdown.Bytes(), &page); err != nil {
			t.Fatal(err)
		}
		for tag, want := range map[string]int{"<img": 0, "<a ": 0, "<h1": 0, "<em>": 0, "</details>": strings.Count(markdown.String(), "```\n\n</details>\n"), "<td>": 0} {
			if got := strings.Count(page.String(), tag); got != want {
				t.Fatalf("%q gave %d of %s:\n%s", text, got, tag, &markdown)
			}
		}
	}
}

func TestMarkdownKeepsToItsCap(t *testing.T) {
	for _, limit := range []int{700, 5000, 60_000} {
		var out strings.Builder
		view := views.NewMarkdown(&out)
		view.MaxBytes = limit
		play(t, view, eventsWith("aws_instance.web", 5000)...)
		for _, want := range []string{"5000 to add, 0 to change, 1 to destroy", "Shortened", "- delete db.last"} {
			if out.Len() > limit || !strings.Contains(out.String(), want) || strings.Count(out.String(), "```")%2 != 0 {
				t.Errorf("limit %d: %d bytes, want %q in:\n%.800s", limit, out.Len(), want, &out)
			}
		}
	}
}

func TestHumanWarnings(t *testing.T) {
	warning := func(line int) views.Event {
		return views.Diagnostic{Diagnostic: diags.Diagnostic{
			Severity: diags.SeverityWarning, Summary: "Deprecated", Detail: "Use the other.", Range: &diags.Range{Filename: "main.tf", Start: diags.Pos{Line: line}},
		}}
	}
	for want, set := range map[string]func(*views.Human){
		"\nWarning: Deprecated\n\n  on main.tf line 1\n\nUse the other.\n\n(and 1 more like it)\n": func(*views.Human) {},
		"Warning: Deprecated (on main.tf line 1) and 1 more\n":                                     func(h *views.Human) { h.Options.CompactWarnings = true },
	} {
		var out strings.Builder
		view := views.NewHuman(&out)
		set(view)
		if play(t, view, warning(2), warning(1), views.Finished{}); out.String() != want {
			t.Errorf("got %q, want %q", &out, want)
		}
	}
}

func TestHumanListsAPlanThatIsOnlyAnnounced(t *testing.T) {
	var out strings.Builder
	view := views.NewHuman(&out)
	announced := []views.Event{
		views.PlannedChange{Meta: views.Meta{Message: "a.b: Plan to delete"}},
		views.ChangeSummary{Operation: "plan", Summary: plans.Summary{Remove: 1}},
	}
	play(t, view, append(announced, views.PlanReady{Plan: &plans.Plan{}, Saved: true}, views.Finished{})...)
	if play(t, view, append(announced, views.Finished{})...); out.String() != "a.b: Plan to delete\nPlan: 0 to add, 0 to change, 1 to destroy.\n" {
		t.Errorf("%q", &out)
	}
}

func TestMultiOutlivesAPanic(t *testing.T) {
	reached := false
	err := views.Multi(views.Func(func(context.Context, views.Event) error { panic("oops") }), nil,
		views.Func(func(context.Context, views.Event) error { reached = true; return nil })).Render(t.Context(), views.Log{})
	if !reached || err == nil {
		t.Error(reached, err)
	}
}

func TestResultKeepsItsErrorThroughJSON(t *testing.T) {
	var problems diags.Diagnostics
	problems.Fail(errors.Join(context.Canceled, &diags.StateNotSavedError{Path: "p"}), "Stopped", "")
	back := views.Unmarshal(views.Marshal(views.Finished{Result: views.NewResult("apply", problems), Report: []byte(`{"extra": 1}`)})).(views.Finished)
	if err := back.Result.Err(); !errors.Is(err, context.Canceled) || diags.KindOf(err) != diags.KindStateNotSaved || !bytes.Contains(back.Raw, []byte(`"extra":1`)) {
		t.Errorf("%v from %s", err, back.Raw)
	}
}

func FuzzUnmarshal(f *testing.F) {
	for _, event := range eventsWith("seed", 1) {
		f.Add(views.Marshal(event))
	}
	f.Add([]byte(`{"@level":"info","type":"outputs","outputs":{"a":{"sensitive":false,"value":[1,{"b":1e999}]}}}`))
	f.Add([]byte(`{"@level":"info","type":"from_the_future","hook":7}`))
	f.Add([]byte(strings.Repeat("[", 20_000)))
	f.Fuzz(func(t *testing.T, line []byte) {
		event := views.Unmarshal(line)
		if again := views.Unmarshal(views.Marshal(event)); fmt.Sprintf("%T", again) != fmt.Sprintf("%T", event) || again.Header().Message != event.Header().Message {
			t.Fatalf("%#v came back as %#v", event, again)
		}
		var out bytes.Buffer
		play(t, views.Multi(views.NewHuman(&out), views.NewMarkdown(&out), views.NewJSON(&out)), event, views.Finished{})
		if bytes.ContainsRune(out.Bytes(), '\x1b') {
			t.Fatalf("an escape got through: %q", &out)
		}
	})
}
