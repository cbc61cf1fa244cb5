package command

import (
	"context"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/run"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// decode reads the JSON document that the engine prints for a command line.
func (h Host) decode(ctx context.Context, c run.Subcommand, into any) error {
	c.Unmasked = true
	out, _, err := run.Call(ctx, h.resolve(), c)
	if err != nil {
		return err
	}
	return jsontree.Decode(out.Document(), into)
}

// TerraformJSON returns the state as terraform-json's types, secrets included,
// with numbers as json.Number. Unlike Run it needs the providers. Values is nil
// before the first apply.
func (c State) TerraformJSON(ctx context.Context) (*tfjson.State, error) {
	shown := &tfjson.State{}
	shown.UseJSONNumber(true)
	return shown, c.Host.decode(ctx, run.Subcommand{Args: engine.ShowStateArgs(), Vars: c.Vars, Backend: c.Backend}, shown)
}

// ProviderSchemas reads the whole schema of each provider that the folder uses.
type ProviderSchemas struct {
	Host Host
	// Backend and Vars are as in [State].
	Backend arguments.Backend
	Vars    arguments.Vars
}

// Run returns the schemas, by the providers' full addresses.
func (c ProviderSchemas) Run(ctx context.Context) (*tfjson.ProviderSchemas, error) {
	schemas := &tfjson.ProviderSchemas{}
	return schemas, c.Host.decode(ctx, run.Subcommand{Args: engine.SchemasArgs(), Vars: c.Vars, Backend: c.Backend}, schemas)
}

// Graph draws the dependencies of the configuration, or of a saved plan.
type Graph struct {
	Host Host
	// Type is the engine's -type, such as "plan" or "plan-destroy". Empty means its default.
	Type       string
	PlanFile   string
	DrawCycles bool
	// Backend and Vars are as in [State].
	Backend arguments.Backend
	Vars    arguments.Vars
}

// Run returns the graph in the DOT language.
func (c Graph) Run(ctx context.Context) (string, error) {
	out, err := Exec{Host: c.Host, Args: engine.GraphArgs(c.Type, c.PlanFile, c.DrawCycles), Vars: c.Vars, Backend: c.Backend}.Run(ctx)
	return out.Stdout, err
}

// Query lists the real objects that the folder's .tfquery.hcl files ask for. It needs Terraform 1.14 or later.
type Query struct {
	Host Host
	// GenerateConfigOut names a new file for their resource and import blocks.
	GenerateConfigOut string
	Backend           arguments.Backend
	Vars              arguments.Vars
}

// Run returns the objects, with the run's secrets masked. With an error it still returns those that were found.
func (c Query) Run(ctx context.Context) ([]tfjson.ListResourceFoundData, error) {
	found, _, err := run.Query(ctx, c.Host.resolve(), run.Subcommand{Args: engine.QueryArgs(c.GenerateConfigOut), Vars: c.Vars, Backend: c.Backend})
	objects := make([]tfjson.ListResourceFoundData, len(found))
	for i, text := range found {
		if err := jsontree.Decode(text, &objects[i]); err != nil {
			return objects[:i], err
		}
	}
	return objects, err
}
