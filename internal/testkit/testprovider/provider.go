package testprovider

import (
	"cmp"
	"context"
	"os"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// Address is the provider's source address.
const Address = "example.com/tfrun/test"

// Required is the block that a module needs in order to use the provider.
const Required = `terraform {
  required_providers {
    test = { source = "` + Address + `" }
  }
}
`

// Variables of the provider's own environment.
const (
	// EnvCloud is the default for the provider's "cloud" argument.
	EnvCloud = "TEST_CLOUD"
	// EnvReject, when set, makes every provider configuration invalid.
	EnvReject = "TEST_PROVIDER_REJECT"
	// EnvStrict, when set, makes "value" a required argument: some real
	// providers have a schema that depends on their environment.
	EnvStrict = "TEST_PROVIDER_STRICT"
	// EnvRelaxed, when it is "no", does what EnvStrict does. The provider reads it under
	// this name in upper case, which its binary therefore does not hold.
	EnvRelaxed = "cloud_is_relaxed"
	// EnvUpgraded, when set, gives the resources' schema the next version.
	EnvUpgraded = "TEST_PROVIDER_UPGRADED"
	// EnvCalls names a file to which the binary appends "PID METHOD" for each
	// call, and "PID start" when it starts.
	EnvCalls = "TEST_PROVIDER_CALLS_FILE"
)

// New returns one unconfigured instance of the provider.
func New() provider.Provider { return &testProvider{} }

// testProvider keeps its configuration to itself, as real providers do, so an
// instance that is wrongly shared gives its objects the wrong region.
type testProvider struct {
	cloud  Cloud
	region string
}

type providerModel struct {
	Cloud   types.String `tfsdk:"cloud"`
	Region  types.String `tfsdk:"region"`
	Token   types.String `tfsdk:"token"`
	KeyFile types.String `tfsdk:"key_file"`
}

func (*testProvider) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName = "test"
}

func (*testProvider) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema.Attributes = map[string]schema.Attribute{
		"cloud":    schema.StringAttribute{Optional: true},
		"region":   schema.StringAttribute{Optional: true},
		"token":    schema.StringAttribute{Optional: true, Sensitive: true},
		"key_file": schema.StringAttribute{Optional: true},
	}
}

func (*testProvider) ValidateConfig(ctx context.Context, req provider.ValidateConfigRequest, resp *provider.ValidateConfigResponse) {
	var m providerModel
	resp.Diagnostics.Append(req.Config.Get(ctx, &m)...)
	switch m.Region.ValueString() {
	case "invalid":
		resp.Diagnostics.AddAttributeError(path.Root("region"), "Invalid region", "There is no such region.")
	case "deprecated":
		resp.Diagnostics.AddAttributeWarning(path.Root("region"), "Deprecated region", "This region is closing.")
	}
	if os.Getenv(EnvReject) != "" {
		resp.Diagnostics.AddError("Rejected by the environment", EnvReject+" is set.")
	}
	if name := m.KeyFile.ValueString(); name != "" && !files.Exists(name) {
		resp.Diagnostics.AddAttributeError(path.Root("key_file"), "No such key file", name+" does not exist.")
	}
}

func (p *testProvider) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	var m providerModel
	resp.Diagnostics.Append(req.Config.Get(ctx, &m)...)
	if name := m.KeyFile.ValueString(); name != "" {
		_, err := os.ReadFile(name)
		failed(&resp.Diagnostics, "Cannot read the key", err)
	}
	p.cloud = Cloud(cmp.Or(m.Cloud.ValueString(), os.Getenv(EnvCloud), "cloud"))
	p.region = cmp.Or(m.Region.ValueString(), "default")
}

func (p *testProvider) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{
		func() resource.Resource { return thing{p, "test_thing"} },
		func() resource.Resource { return thing{p, "test_widget"} },
	}
}

func (p *testProvider) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{
		func() datasource.DataSource { return lookup{p} },
		func() datasource.DataSource { return process{} },
	}
}

func (p *testProvider) EphemeralResources(context.Context) []func() ephemeral.EphemeralResource {
	return []func() ephemeral.EphemeralResource{func() ephemeral.EphemeralResource { return token{p} }}
}

func (*testProvider) Functions(context.Context) []func() function.Function {
	return []func() function.Function{func() function.Function { return shout{} }}
}

// failed records err, and reports whether there is any error so far.
func failed(ds *diag.Diagnostics, summary string, err error) bool {
	if err != nil {
		ds.AddError(summary, err.Error())
	}
	return ds.HasError()
}
