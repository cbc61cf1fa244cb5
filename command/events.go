package command

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/config"
	"github.com/tfrun-sdk/tfrun/internal/journal"
	"github.com/tfrun-sdk/tfrun/internal/textfile"
	"github.com/tfrun-sdk/tfrun/views"
)

// emit sends an event of tfrun's own, in the form that a replay will give it.
func (r *run) emit(event views.Event) {
	r.send(journal.Own, views.Unmarshal(views.Marshal(event)))
}

func (r *run) log(format string, args ...any) {
	r.emit(views.Log{Meta: views.Meta{Message: r.secrets.Text(fmt.Sprintf(format, args...))}})
}

// send gives a masked event to the journal, the result and the view. The offset
// is its place in the engine's stream.
func (r *run) send(offset int64, event views.Event) {
	if !r.opened {
		hello := views.Version{RunID: r.result.RunID}
		if e := r.Engine; e != nil {
			hello.Engine, hello.EngineVersion, hello.UI = e.Name, e.Version, e.UI
		}
		r.record(journal.Own, views.Unmarshal(views.Marshal(hello)))
	}
	r.record(offset, event)
}

func (r *run) record(offset int64, event views.Event) {
	if r.journal != nil {
		r.journalErr = cmp.Or(r.journalErr, r.journal.Append(offset, views.Marshal(event)))
	}
	r.observe(event)
	r.pump.Send(event)
}

// report masks and sends diagnostics, less those that the run has sent already,
// as it has when both steps warn or when another host got part of the way. It
// returns whether none of them is an error.
func (r *run) report(problems ...diags.Diagnostic) bool {
	if len(problems) == 0 {
		return true
	}
	key := func(d diags.Diagnostic) string { return string(d.Severity) + d.String() }
	sent := map[string]int{}
	for i, d := range r.problems {
		sent[key(d)] = i
	}

	masked := make(diags.Diagnostics, len(problems))
	for i, d := range problems {
		masked[i] = r.mask(d)
	}
	for _, d := range masked.Folded() {
		if i, ok := sent[key(d)]; ok {
			r.problems[i].Cause = d.Cause // which a journal does not keep
			continue
		}
		event := views.Diagnostic{Diagnostic: d}
		if r.Engine != nil {
			event.Module = r.Engine.Name + ".ui"
		}
		event.Meta = views.Unmarshal(views.Marshal(event)).Header()
		r.send(journal.Own, event)
	}
	return !masked.HasErrors()
}

var (
	variableFile = regexp.MustCompile(`(?i)\.tfvars(\.json)?$|^<value for `)
	privateFile  = regexp.MustCompile(`(?:\S*[/\\])?((?:vars|backend)-\d+\.tfvars(?:\.json)?)`)
)

// mask makes a diagnostic fit to be shown. A variable file is never quoted: its
// line may hold other values, or a secret in a spelling that masking cannot know.
func (r *run) mask(d diags.Diagnostic) diags.Diagnostic {
	if d.Range != nil {
		place := *d.Range
		d.Range = &place
		origin, private := r.Origins[filepath.Base(place.Filename)]
		switch {
		case private && origin == "":
			d.Range, d.Snippet = nil, nil
		case private:
			place.Filename, d.Snippet = origin, nil
		case variableFile.MatchString(place.Filename):
			d.Snippet = nil
		}
		if encoding := textfile.Encoding(config.Resolve(r.folder.Dir, place.Filename)); !private && d.Cause != nil && isMisread(d, encoding) {
			d.Summary, d.Snippet = "File is saved as "+encoding, nil
			d.Detail = fmt.Sprintf("The engine reads %s by itself, and cannot read this encoding. Save it as UTF-8 without a BOM.", place.Filename)
			place.Start, place.End = diags.Pos{Line: 1, Column: 1}, diags.Pos{Line: 1, Column: 1}
			d.Cause = &diags.InvalidConfigError{}
		}
	}
	d.Summary, d.Address = r.secrets.Text(d.Summary), r.secrets.Address(d.Address)
	d.Detail = r.secrets.Text(privateFile.ReplaceAllStringFunc(d.Detail, func(path string) string {
		if origin, ok := r.Origins[filepath.Base(path)]; ok {
			return cmp.Or(origin, "the command's arguments")
		}
		return path
	}))
	if d.Snippet != nil {
		s := *d.Snippet
		if code := r.secrets.Text(s.Code); code != s.Code {
			s.Code, s.HighlightStart, s.HighlightEnd = code, 0, 0
		}
		s.Values = slices.Clone(s.Values)
		for i, v := range s.Values {
			s.Values[i] = diags.SnippetValue{Traversal: r.secrets.Address(v.Traversal), Statement: r.secrets.Text(v.Statement)}
		}
		d.Snippet = &s
	}
	if d.Cause != nil && r.secrets.Holds(d.Cause.Error()) {
		d.Cause = maskedError{r.secrets.Text(d.Cause.Error()), d.Cause}
	}
	return d
}

// isMisread reports whether an error comes of a file's encoding. The engine
// takes a BOM before native syntax, and fails on one before JSON and on UTF-16.
func isMisread(d diags.Diagnostic, encoding string) bool {
	return encoding == "UTF-16" || encoding != "" && strings.HasSuffix(d.Range.Filename, ".json") && d.Range.Start.Byte < 4
}

// maskedError keeps a host's own error within reach of errors.Is, and its text out of sight.
type maskedError struct {
	text  string
	cause error
}

func (e maskedError) Error() string    { return e.text }
func (e maskedError) GoString() string { return e.text }
func (e maskedError) Unwrap() error    { return e.cause }
