package testprovider

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// thing is the managed resource, under either of its type names.
type thing struct {
	provider *testProvider
	typeName string
}

type thingModel struct {
	ID     types.String `tfsdk:"id"`
	Name   types.String `tfsdk:"name"`
	Value  types.String `tfsdk:"value"`
	Secret types.String `tfsdk:"secret"`
	Region types.String `tfsdk:"region"`
}

func (t thing) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = t.typeName
}

func (thing) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	strict := os.Getenv(EnvStrict) != "" || os.Getenv(strings.ToUpper(EnvRelaxed)) == "no"
	if os.Getenv(EnvUpgraded) != "" {
		resp.Schema.Version = 1
	}
	resp.Schema.Attributes = map[string]schema.Attribute{
		"id":     schema.StringAttribute{Computed: true, PlanModifiers: []planmodifier.String{stringplanmodifier.UseStateForUnknown()}},
		"name":   schema.StringAttribute{Required: true, PlanModifiers: []planmodifier.String{stringplanmodifier.RequiresReplace()}},
		"value":  schema.StringAttribute{Optional: !strict, Required: strict},
		"secret": schema.StringAttribute{Optional: true, Sensitive: true},
		"region": schema.StringAttribute{Computed: true},
	}
}

func (t thing) UpgradeState(ctx context.Context) map[int64]resource.StateUpgrader {
	var prior resource.SchemaResponse
	t.Schema(ctx, resource.SchemaRequest{}, &prior)
	keep := func(_ context.Context, req resource.UpgradeStateRequest, resp *resource.UpgradeStateResponse) {
		resp.State.Raw = req.State.Raw
	}
	return map[int64]resource.StateUpgrader{0: {PriorSchema: &prior.Schema, StateUpgrader: keep}}
}

func (thing) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema.Attributes = map[string]identityschema.Attribute{
		"name": identityschema.StringAttribute{RequiredForImport: true},
	}
}

// begin reports whether op may go ahead.
func (t thing) begin(ctx context.Context, op Op, m thingModel, ds *diag.Diagnostics) bool {
	if ds.HasError() {
		return false
	}
	name := m.Name.ValueString()
	return !failed(ds, "Cannot "+string(op)+" "+name, t.provider.cloud.obey(ctx, op, name))
}

func (t thing) record(ctx context.Context, m thingModel, state *tfsdk.State, identity *tfsdk.ResourceIdentity) diag.Diagnostics {
	m.ID = m.Name
	m.Region = types.StringValue(t.provider.region)
	return append(state.Set(ctx, m), identity.SetAttribute(ctx, path.Root("name"), m.Name)...)
}

func (t thing) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	var m thingModel
	resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...)
	if t.begin(ctx, Plan, m, &resp.Diagnostics) {
		resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, path.Root("region"), t.provider.region)...)
	}
}

func (t thing) put(ctx context.Context, op Op, plan tfsdk.Plan, state *tfsdk.State, identity *tfsdk.ResourceIdentity) diag.Diagnostics {
	var m thingModel
	ds := plan.Get(ctx, &m)
	if !t.begin(ctx, op, m, &ds) || failed(&ds, "Cannot write the object", t.provider.cloud.Put(m.Name.ValueString(), m.Value.ValueString())) {
		return ds
	}
	if files.Exists(t.provider.cloud.order("spoil", op, m.Name.ValueString())) {
		ds.AddError("Cannot finish "+m.Name.ValueString(), "The object exists, and is not ready.")
	}
	return append(ds, t.record(ctx, m, state, identity)...)
}

func (t thing) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	resp.Diagnostics = t.put(ctx, Create, req.Plan, &resp.State, resp.Identity)
	resp.Diagnostics.Append(resp.Private.SetKey(ctx, "origin", []byte(`"created"`))...)
}

func (t thing) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	resp.Diagnostics = t.put(ctx, Update, req.Plan, &resp.State, resp.Identity)
}

func (t thing) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var m thingModel
	resp.Diagnostics.Append(req.State.Get(ctx, &m)...)
	if !t.begin(ctx, Read, m, &resp.Diagnostics) {
		return
	}
	value, err := t.provider.cloud.Get(m.Name.ValueString())
	if errors.Is(err, fs.ErrNotExist) {
		resp.Diagnostics.Append(resp.Identity.SetAttribute(ctx, path.Root("name"), m.Name)...)
		resp.State.RemoveResource(ctx)
		return
	}
	if failed(&resp.Diagnostics, "Cannot read the object", err) {
		return
	}
	if value != m.Value.ValueString() {
		m.Value = types.StringValue(value)
	}
	resp.Diagnostics.Append(t.record(ctx, m, &resp.State, resp.Identity)...)
}

func (t thing) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m thingModel
	resp.Diagnostics.Append(req.State.Get(ctx, &m)...)
	if t.begin(ctx, Delete, m, &resp.Diagnostics) {
		failed(&resp.Diagnostics, "Cannot remove the object", t.provider.cloud.Remove(m.Name.ValueString()))
	}
}

func (thing) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	resource.ImportStatePassthroughWithIdentity(ctx, path.Root("name"), path.Root("name"), req, resp)
}

func (t thing) MoveState(context.Context) []resource.StateMover {
	return []resource.StateMover{{StateMover: func(ctx context.Context, req resource.MoveStateRequest, resp *resource.MoveStateResponse) {
		var from struct{ Name, Value, Secret *string }
		if failed(&resp.Diagnostics, "Cannot move the object", json.Unmarshal(req.SourceRawState.JSON, &from)) {
			return
		}
		resp.Diagnostics.Append(t.record(ctx, thingModel{
			Name:   types.StringPointerValue(from.Name),
			Value:  types.StringPointerValue(from.Value),
			Secret: types.StringPointerValue(from.Secret),
		}, &resp.TargetState, resp.TargetIdentity)...)
	}}}
}
