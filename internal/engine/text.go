package engine

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
)

var (
	colour = regexp.MustCompile("\x1b\\[[0-9;]*m")
	// With colour on, the engine rules a line down the side of each diagnostic.
	// That is the only sign of where one ends, so calls that have no JSON keep colour.
	boxed   = regexp.MustCompile(`(?m)^╷\n((?:│.*\n)*)╵\n?`)
	rule    = regexp.MustCompile(`(?m)^│ ?`)
	heading = regexp.MustCompile(`(?s)^(Error|Warning): ([^\n]*)\n*(.*)$`)
	source  = regexp.MustCompile(`^(?:  with (.*),\n)?  on (.+?) line (\d+)(?:, in (.*))?:\n((?: .*\n?)*)\n*`)
	number  = regexp.MustCompile(`(?m)^ *(\d+): ?(.*)$`)
)

// stripColour removes the engine's colour sequences.
func stripColour(text string) string { return colour.ReplaceAllString(text, "") }

// isBoxed reports whether a line without colour is part of a diagnostic.
func isBoxed(line string) bool {
	return strings.HasPrefix(line, "│") || line == "╷" || line == "╵"
}

// parseText takes the diagnostics out of what the engine printed for people, and
// returns the rest beside them.
func parseText(text string) (problems diags.Diagnostics, rest string) {
	text = strings.ReplaceAll(stripColour(text), "\r\n", "\n")
	rest = boxed.ReplaceAllStringFunc(text, func(box string) string {
		parts := heading.FindStringSubmatch(rule.ReplaceAllString(boxed.FindStringSubmatch(box)[1], ""))
		if parts == nil {
			return box
		}
		problems.Add(parseDiagnostic(diags.Severity(strings.ToLower(parts[1])), parts[2], parts[3]))
		return ""
	})
	return problems, strings.TrimSpace(rest)
}

func parseDiagnostic(severity diags.Severity, summary, body string) diags.Diagnostic {
	d := diags.Diagnostic{Severity: severity, Summary: strings.TrimSpace(summary)}
	if place := source.FindStringSubmatch(body); place != nil {
		body = body[len(place[0]):]
		line, _ := strconv.Atoi(place[3])
		d.Address = place[1]
		d.Range = &diags.Range{Filename: place[2], Start: diags.Pos{Line: line}, End: diags.Pos{Line: line}}
		var code []string
		for _, numbered := range number.FindAllStringSubmatch(place[5], -1) {
			code = append(code, numbered[2])
		}
		if code != nil {
			d.Snippet = &diags.Snippet{Context: place[4], Code: strings.Join(code, "\n"), StartLine: line, Values: []diags.SnippetValue{}}
		}
	}
	d.Detail = strings.TrimSpace(body)
	if d.Summary == "" {
		d.Summary, d.Detail, _ = strings.Cut(d.Detail, "\n")
	}
	return d
}

// textProblems gives the diagnostics in a call's stderr. After a success they are
// all warnings, whatever they call themselves. After a failure with no error
// among them, the rest of the text is the error.
func textProblems(stderr string, failed bool) diags.Diagnostics {
	problems, rest := parseText(stderr)
	switch {
	case !failed:
		for i := range problems {
			problems[i].Severity = diags.SeverityWarning
		}
	case !problems.HasErrors() && rest != "":
		summary, detail, _ := strings.Cut(strings.TrimPrefix(Tail(rest), "Error: "), "\n")
		problems.Fail(nil, summary, strings.TrimSpace(detail))
	}
	return problems
}

// Tail gives the last lines of text, at most 8 KiB of them. It never cuts a line,
// since half of a secret could not be masked.
func Tail(text string) string {
	const most = 8 << 10
	if len(text) > most {
		_, text, _ = strings.Cut(text[len(text)-most:], "\n")
	}
	return text
}
