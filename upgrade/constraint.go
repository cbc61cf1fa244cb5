package upgrade

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
)

// clausePattern splits one clause into its indent, operator, gap, version and trailing space.
var clausePattern = regexp.MustCompile(`^(\s*)(~>|>=|<=|!=|[=<>]?)(\s*v?)(\S+)(\s*)$`)

// admit returns a constraint that allows the target, changing only the clauses
// that do not. With widen, it also allows every version that it allowed before.
// A constraint that does not parse is left for the engine to report.
func admit(constraint string, target *version.Version, widen bool) string {
	if parsed, err := version.NewConstraint(constraint); err != nil || parsed.Check(target) {
		return constraint
	}
	comma := ", "
	if !strings.Contains(constraint, " ") && strings.ContainsAny(constraint, "<>=") {
		comma = ","
	}
	var clauses []string
	for text := range strings.SplitSeq(constraint, ",") {
		parts := clausePattern.FindStringSubmatch(text)
		if parsed, err := version.NewConstraint(text); err != nil || parts == nil || parsed.Check(target) {
			clauses = append(clauses, text)
			continue
		}
		indent, operator, gap, trail := parts[1], parts[2], parts[3], parts[5]
		if operator == "" && widen {
			gap = " " + gap
		}
		var written []string
		for _, b := range replacementFor(operator, version.Must(version.NewVersion(parts[4])), target, widen) {
			written = append(written, b.operator+gap+b.version)
		}
		if written != nil {
			clauses = append(clauses, indent+strings.Join(written, comma)+trail)
		}
	}
	if clauses == nil {
		return ">= 0.0.0" // it only ruled the target out
	}
	if !strings.HasPrefix(constraint, " ") {
		clauses[0] = strings.TrimLeft(clauses[0], " ")
	}
	return strings.Join(clauses, ",")
}

type bound struct{ operator, version string }

// replacementFor gives what replaces a clause that refuses the target.
func replacementFor(operator string, old, target *version.Version, widen bool) []bound {
	release, _, _ := strings.Cut(old.Original(), "-")
	digits := min(strings.Count(release, ".")+1, 3)
	t := target.Segments()
	wholeMinor := old.Segments()[2] == 0
	// floor is the start of the target's series, written the way that the old version is.
	floor := formatVersion(digits, t[0], t[1], t[2])
	if wholeMinor {
		floor = formatVersion(digits, t[0], t[1], 0)
	}
	switch operator {
	case "!=":
		return nil
	case ">", ">=":
		return []bound{{">=", floor}}
	case "<=":
		return []bound{{"<=", target.String()}}
	case "<":
		if digits == 3 && wholeMinor {
			return []bound{{"<", formatVersion(3, t[0], t[1]+1, 0)}}
		}
		next := slices.Clone(t)
		next[digits-1]++
		return []bound{{"<", formatVersion(digits, next...)}}
	case "~>":
		switch {
		case !widen:
			return []bound{{"~>", floor}}
		case digits == 1:
			return []bound{{">=", floor}}
		case target.LessThan(old):
			return []bound{{">=", floor}, {"<", seriesEnd(old, digits)}}
		}
		return []bound{{">=", old.Original()}, {"<", seriesEnd(target, digits)}}
	}
	switch {
	case !widen:
		return []bound{{operator, target.String()}}
	case target.LessThan(old):
		return []bound{{">=", target.String()}, {"<=", old.Original()}}
	}
	return []bound{{">=", old.Original()}, {"<=", target.String()}}
}

// seriesEnd is the first version past what "~>" allows from v, written with so many digits.
func seriesEnd(v *version.Version, digits int) string {
	s := v.Segments()
	if digits == 3 {
		return formatVersion(3, s[0], s[1]+1, 0)
	}
	return formatVersion(2, s[0]+1, 0)
}

func formatVersion(digits int, segments ...int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(segments[:digits]), "[]"), " ", ".")
}
