package htmlview

import (
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/plans"
)

// change is one row of the summary.
type change struct {
	plans.Change
	// Why is the engine's reason, in words.
	Why        string
	Attributes []attribute
}

// attribute is one that an update or a replacement changes.
type attribute struct{ Path, Note string }

var reasons = map[string]string{
	"replace_because_tainted":           "It is tainted.",
	"replace_because_cannot_update":     "It cannot be changed in place.",
	"replace_by_request":                "Its replacement was asked for.",
	"replace_by_triggers":               "Something in its replace_triggered_by has changed.",
	"delete_because_no_resource_config": "It is no longer in the configuration.",
	"delete_because_no_module":          "Its module is no longer in the configuration.",
	"delete_because_wrong_repetition":   "Its resource has changed between count, for_each and neither.",
	"delete_because_count_index":        "Its index is beyond the count.",
	"delete_because_each_key":           "Its key is no longer in for_each.",
	"delete_because_no_move_target":     "It was moved to an address that is not in the configuration.",
	"read_because_config_unknown":       "Its arguments are not known until the apply.",
	"read_because_dependency_pending":   "It depends on something that changes.",
	"read_because_check_nested":         "It belongs to a check block.",
}

func summarise(plan *plans.Plan) (rows []change) {
	changed := map[string][]string{}
	for _, finding := range plan.Classify(plans.Noise{}).Changes {
		changed[finding.Address] = append(changed[finding.Address], finding.Attributes...)
	}
	for _, c := range plan.Changes {
		why, known := reasons[c.Reason]
		if !known {
			why = strings.ReplaceAll(c.Reason, "_", " ")
		}
		row := change{Change: c, Why: why}
		if c.Deposed == "" {
			for _, path := range changed[c.Address] {
				row.Attributes = append(row.Attributes, attribute{path, note(c, path)})
			}
		}
		rows = append(rows, row)
	}
	return rows
}

func note(c plans.Change, path string) string {
	forces := func(steps []string) bool {
		forcing := strings.Join(steps, ".")
		return strings.HasPrefix(path+".", forcing+".") || strings.HasPrefix(forcing, path+".")
	}
	after := c.After.Get(strings.Split(path, ".")...)
	switch {
	case slices.ContainsFunc(c.ReplacePaths, forces):
		return "forces the replacement"
	case !after.IsKnown():
		return "is known after the apply"
	case after.IsSensitive():
		return "is sensitive, and may change" // a plugin gets only the mask
	}
	return "changes"
}
