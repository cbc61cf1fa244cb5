package moves

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planjson"
	"github.com/tfrun-sdk/tfrun/internal/report/workflow"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
)

// importIDs spells the import ID of the common types for which it is not the id attribute.
var importIDs = map[string]string{
	"aws_route":                       "${route_table_id}_${destination_cidr_block}${destination_ipv6_cidr_block}${destination_prefix_list_id}",
	"aws_route_table_association":     "${subnet_id}${gateway_id}/${route_table_id}",
	"aws_network_acl_rule":            "${network_acl_id}:${rule_number}:${protocol}:${egress}",
	"aws_iam_role_policy_attachment":  "${role}/${policy_arn}",
	"aws_iam_user_policy_attachment":  "${user}/${policy_arn}",
	"aws_iam_group_policy_attachment": "${group}/${policy_arn}",
}

// importBlocks gives a block for each move, with the ID of the object in the source's plan.
func importBlocks(moves []Move, source *snapshot) string {
	var blocks []string
	for _, m := range moves {
		attributes, _ := jsontree.Tree(source.stored[m.From].values.Before).(map[string]any)
		id := os.Expand(cmp.Or(importIDs[m.From.Type], "${id}"), func(name string) string {
			return fmt.Sprint(cmp.Or[any](attributes[name], ""))
		})
		blocks = append(blocks, engine.ImportBlock(m.To.String(), id))
	}
	return strings.Join(blocks, "\n")
}

// removedBlocks makes the source forget the objects. A removed block covers every instance of its resource, so an
// instance that leaves alone is first moved to a name of its own.
func removedBlocks(moves []Move, source *snapshot) string {
	staying, names := map[string]int{}, map[state.Address]bool{}
	for _, c := range source.changes {
		staying[planjson.BlockOf(c.address)]++
		names[c.address.Resource()] = true
	}
	for _, m := range moves {
		staying[planjson.BlockOf(source.stored[m.From].address)]--
	}
	var blocks []string
	written := map[string]bool{}
	for _, m := range moves {
		addr := source.stored[m.From].address
		resource := planjson.BlockOf(addr)
		if _, declared := source.configured[resource]; declared || staying[resource] > 0 {
			aside := state.Address{Mode: state.Managed, Type: addr.Type, Name: addr.Name + "_split"}
			for n := 2; names[aside]; n++ {
				aside.Name = fmt.Sprint(addr.Name, "_split_", n)
			}
			names[aside] = true
			resource = aside.String()
			blocks = append(blocks, blocksText([]Move{{addr, aside}}))
		}
		if !written[resource] {
			blocks = append(blocks, fmt.Sprintf("removed {\n  from = %s\n\n  lifecycle {\n    destroy = false\n  }\n}\n", resource))
		}
		written[resource] = true
	}
	return strings.Join(blocks, "\n")
}

// verifyBlocks plans each root with its blocks, on its state as it is.
func (h *handover) verifyBlocks(ctx context.Context, report *SplitReport) error {
	if len(report.Moves) == 0 {
		return nil
	}
	if err := h.refuseSharedFolders(ctx); err != nil {
		return err
	}
	removed := removedBlocks(report.Moves, h.source.first)
	imports := importBlocks(h.moves, h.source.first)
	workflow.Log(h.source.events, "Planning both roots with their blocks.")
	_, err := h.source.planWith(ctx, removed, nil)
	if err == nil && h.source.orphanErr != nil {
		err = h.source.orphanErr
	}
	if err == nil {
		_, err = h.destination.planWith(ctx, imports, nil)
	}
	if err == nil {
		err = refuseReplacement(h.destination.last)
	}
	if err != nil && ctx.Err() == nil {
		return errors.Join(err, diags.Failure(nil, "Blocks cannot hand these objects over",
			"They need Terraform 1.7 or OpenTofu 1.10, the providers' blocks still in the source, and objects that their provider imports whole, by ID. Use -move-state, which needs none of these."))
	}
	report.Source.Blocks = removed
	report.Destination.Blocks = imports
	return err
}

// refuseReplacement fails if an import would lose a value, such as a password, and so lead to the object's destruction.
func refuseReplacement(plan *plans.Plan) error {
	for _, c := range plan.Imports() {
		if c.Action == plans.Replace {
			return diags.Failure(nil, c.Address+" would be replaced after its import", "The import does not bring back all of its values, or the configuration has changed.")
		}
	}
	return nil
}

// writeBlocks writes the imports first: alone they lose nothing.
func (h *handover) writeBlocks(report *SplitReport) (err error) {
	if report.Destination.Blocks != "" {
		report.Destination.File, err = writeNewFile(h.destination.dir, "imports", report.Destination.Blocks)
		if err != nil {
			return err
		}
	}
	report.Source.File, err = writeNewFile(h.source.dir, "removed", report.Source.Blocks)
	return err
}
