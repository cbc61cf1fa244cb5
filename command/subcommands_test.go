package command_test

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/streamtest"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testprovider"
	"github.com/tfrun-sdk/tfrun/plugin"
	"github.com/tfrun-sdk/tfrun/views"
)

func TestSubcommands(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		ctx := t.Context()
		host := hostFor(t, e, "variable \"token\" { default = \"\" }\nresource \"null_resource\" \"a\" {}\nmodule \"m\" { source = \"./m\" }\noutput \"big\" { value = 9007199254740993 }\n")
		host.Workspace = "blue"
		testenv.Write(t, host.Dir, "m/main.tf", "locals {\na=1\n}\n")

		for _, c := range []struct {
			check bool
			want  []string
		}{{true, []string{"m/main.tf"}}, {false, []string{"m/main.tf"}}, {true, nil}} {
			if files, err := (command.Format{Host: host, Recursive: true, Check: c.check}).Run(ctx); err != nil || !slices.Equal(files, c.want) {
				t.Errorf("format %+v: %q, %v", c, files, err)
			}
		}
		if _, err := (command.Format{Host: host}).Text(ctx, "a = {"); diags.KindOf(err) != diags.KindInvalidConfig || exists(host.Dir, ".terraform") {
			t.Errorf("formatting a mistake, with no init: %v", err)
		}

		_, err := command.ProvidersLock{Host: host, FolderMirror: testenv.Mirror(), Platforms: []string{runtime.GOOS + "_" + runtime.GOARCH}}.Run(ctx)
		if must(t, err); !strings.Contains(read(t, host.Dir, ".terraform.lock.hcl"), "h1:") {
			t.Error("the lock file has no checksum")
		}
		if _, err := (command.ProvidersLock{Host: host, FolderMirror: testenv.Mirror(), Platforms: []string{"plan9_mips"}}).Run(ctx); err == nil {
			t.Error("a platform that has no build was locked")
		}

		schemas, err := command.ProviderSchemas{Host: host}.Run(ctx)
		must(t, err)
		for address, schema := range schemas.Schemas {
			if !strings.HasSuffix(address, "hashicorp/null") || schema.DataSourceSchemas["null_data_source"] == nil {
				t.Errorf("the schema of %s: %+v", address, schema)
			}
		}
		if graph, err := (command.Graph{Host: host}).Run(ctx); err != nil || !strings.Contains(graph, "null_resource.a") || len(schemas.Schemas) != 1 {
			t.Errorf("%d schemas; graph: %v\n%s", len(schemas.Schemas), err, graph)
		}
		apply(t, host)
		shown, err := command.State{Host: host}.TerraformJSON(ctx)
		if must(t, err); shown.Values.Outputs["big"].Value != json.Number("9007199254740993") {
			t.Errorf("the state: %+v", shown.Values.Outputs["big"])
		}

		console := command.Exec{Host: host, Args: []string{"console"}, Stdin: []byte(`"${terraform.workspace} ${var.token}"`), Vars: arguments.Vars{arguments.Secret("token", "hunter2-hunter2")}}
		if out, err := console.Run(ctx); err != nil || out.Stdout != "\"blue (sensitive value)\"\n" {
			t.Errorf("console: %+v, %v", out, err)
		}
		for _, args := range [][]string{nil, {"apply", "-auto-approve"}, {"-chdir=m", "apply"}} {
			if out, err := (command.Exec{Host: host, Args: args}).Run(ctx); diags.KindOf(err) != diags.KindInvalidArguments || out.ExitCode != -1 {
				t.Errorf("%q: %+v, %v", args, out, err)
			}
		}
		if out, err := (command.Exec{Host: host, Args: []string{"state", "show", "null_resource.absent"}}).Run(ctx); err == nil || out.ExitCode != 1 || !strings.Contains(out.Stderr, "No instance found") {
			t.Errorf("a wrong address: %+v, %v", out, err)
		}
	})
}

const testFile = `
run "passes" {
  assert {
    condition     = output.length == 15
    error_message = "The length is wrong."
  }
}
run "fails" {
  command = plan
  assert {
    condition     = var.token == "other"
    error_message = "The token is ${var.token}."
  }
}`

func TestTest(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		host := hostFor(t, e, "terraform {\n  backend \"http\" {}\n}\nvariable \"token\" {}\nresource \"null_resource\" \"a\" {}\noutput \"length\" { value = length(var.token) }")
		testenv.Write(t, host.Dir, "tests/a.tftest.hcl", testFile)
		testenv.Write(t, host.Dir, "tests/b.tftest.hcl", `run "plain" { command = plan }`)
		var human, stream, markdown strings.Builder
		host.View = views.Multi(views.NewHuman(&human), views.NewJSON(&stream), views.NewMarkdown(&markdown))
		args := arguments.Test{Vars: arguments.Vars{arguments.Secret("token", "hunter2-hunter2")}}
		result, err := command.Test{Host: host, Args: args}.Run(t.Context())
		failed := wantError[*diags.TestFailedError](t, result, err, diags.KindTestFailed)
		streamed, err := streamtest.Check(stream.String())
		must(t, err)
		const want = "[{tests/a.tftest.hcl fail [{passes pass} {fails fail}]} {tests/b.tftest.hcl pass [{plain pass}]}]"
		if fmt.Sprint(result.Tests) != want || fmt.Sprint(streamed.Tests) != want || failed.Failed != 1 {
			t.Errorf("got %v, %v and %+v", result.Tests, streamed.Tests, failed)
		}
		for _, text := range []string{`"passes"... pass`, `In run "fails" of tests/a.tftest.hcl`, "2 passed, 1 failed", "| **fail** | `tests/a.tftest.hcl` | `fails` |"} {
			if shown := human.String() + markdown.String(); !strings.Contains(shown, text) || strings.Contains(shown+stream.String(), "hunter2") {
				t.Fatalf("want %q and no secret in:\n%s", text, shown)
			}
		}
		args.Files = []string{"tests/b.tftest.hcl"}
		if result, err = (command.Test{Host: host, Args: args}).Run(t.Context()); err != nil || len(result.Tests) != 1 {
			t.Errorf("one file: %v, %v", result.Tests, err)
		}
	})
	refused(t, diags.KindEngineVersion, command.Test{Host: hostFor(t, testenv.Terraform15, "")})
}

// lister is the test provider, with a list of two things.
type lister struct{ provider.Provider }

func (lister) ListResources(context.Context) []func() list.ListResource {
	return []func() list.ListResource{func() list.ListResource { return things{} }}
}

type things struct{}

func (things) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = "test_thing"
}

func (things) ListResourceConfigSchema(context.Context, list.ListResourceSchemaRequest, *list.ListResourceSchemaResponse) {
}

func (things) List(ctx context.Context, request list.ListRequest, stream *list.ListResultsStream) {
	var found []list.ListResult
	for _, name := range []string{"north", "south"} {
		result := request.NewListResult(ctx)
		result.DisplayName = name
		result.Diagnostics.Append(result.Identity.SetAttribute(ctx, path.Root("name"), name)...)
		found = append(found, result)
	}
	stream.Results = slices.Values(found)
}

func TestQuery(t *testing.T) {
	t.Parallel()
	host := hostFor(t, testenv.Terraform, testprovider.Required+`provider "test" { cloud = "`+t.TempDir()+`" }`)
	host.Providers = plugin.Providers{testprovider.Address: plugin.Framework(func() provider.Provider { return lister{testprovider.New()} })}
	testenv.Write(t, host.Dir, "all.tfquery.hcl", `list "test_thing" "all" { provider = test }`)
	found, err := command.Query{Host: host}.Run(t.Context())
	if err != nil || len(found) != 2 || found[1].Identity["name"] != "south" || found[1].Address != "list.test_thing.all" {
		t.Errorf("got %+v, %v", found, err)
	}
	testenv.Write(t, host.Dir, "all.tfquery.hcl", `list "test_absent" "all" { provider = test }`)
	if _, err := (command.Query{Host: host}).Run(t.Context()); diags.KindOf(err) != diags.KindInvalidConfig {
		t.Errorf("a type that cannot be listed: %v", err)
	}
	if _, err := (command.Query{Host: hostFor(t, testenv.OpenTofu, "")}).Run(t.Context()); diags.KindOf(err) != diags.KindEngineVersion {
		t.Errorf("an engine with no query: %v", err)
	}
}
