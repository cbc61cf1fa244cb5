package testprovider

import (
	"context"
	"os"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	dataschema "github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	ephemeralschema "github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/path"
)

// lookup is the data source that reads an object.
type lookup struct{ provider *testProvider }

func (lookup) Metadata(_ context.Context, _ datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = "test_lookup"
}

func (lookup) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema.Attributes = map[string]dataschema.Attribute{
		"name":  dataschema.StringAttribute{Required: true},
		"value": dataschema.StringAttribute{Computed: true},
	}
}

func (l lookup) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var name string
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("name"), &name)...)
	if failed(&resp.Diagnostics, "Cannot read "+name, l.provider.cloud.obey(ctx, Read, name)) {
		return
	}
	value, err := l.provider.cloud.Get(name)
	if !failed(&resp.Diagnostics, "Cannot read "+name, err) {
		resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("value"), value)...)
	}
}

// process is the data source that tells where, and with what environment, the provider runs.
type process struct{}

func (process) Metadata(_ context.Context, _ datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = "test_process"
}

func (process) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema.Attributes = map[string]dataschema.Attribute{
		"variable": dataschema.StringAttribute{Required: true},
		"value":    dataschema.StringAttribute{Computed: true},
		"dir":      dataschema.StringAttribute{Computed: true},
	}
}

func (process) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var variable string
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("variable"), &variable)...)
	dir, err := os.Getwd()
	if !failed(&resp.Diagnostics, "No working directory", err) {
		resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("value"), os.Getenv(variable))...)
		resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("dir"), dir)...)
	}
}

// token is the ephemeral resource. Its value is "REGION/NAME".
type token struct{ provider *testProvider }

func (token) Metadata(_ context.Context, _ ephemeral.MetadataRequest, resp *ephemeral.MetadataResponse) {
	resp.TypeName = "test_token"
}

func (token) Schema(_ context.Context, _ ephemeral.SchemaRequest, resp *ephemeral.SchemaResponse) {
	resp.Schema.Attributes = map[string]ephemeralschema.Attribute{
		"name":  ephemeralschema.StringAttribute{Required: true},
		"value": ephemeralschema.StringAttribute{Computed: true},
	}
}

func (t token) Open(ctx context.Context, req ephemeral.OpenRequest, resp *ephemeral.OpenResponse) {
	var name string
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("name"), &name)...)
	resp.Diagnostics.Append(resp.Result.SetAttribute(ctx, path.Root("value"), t.provider.region+"/"+name)...)
}

// shout is the function that turns text to upper case.
type shout struct{}

func (shout) Metadata(_ context.Context, _ function.MetadataRequest, resp *function.MetadataResponse) {
	resp.Name = "shout"
}

func (shout) Definition(_ context.Context, _ function.DefinitionRequest, resp *function.DefinitionResponse) {
	resp.Definition = function.Definition{
		Parameters: []function.Parameter{function.StringParameter{Name: "text"}},
		Return:     function.StringReturn{},
	}
}

func (shout) Run(ctx context.Context, req function.RunRequest, resp *function.RunResponse) {
	var text string
	resp.Error = req.Arguments.Get(ctx, &text)
	if resp.Error == nil {
		resp.Error = resp.Result.Set(ctx, strings.ToUpper(text))
	}
}
