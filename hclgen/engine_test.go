package hclgen_test

import (
	"encoding/json"
	"fmt"
	"math/big"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tfrun-sdk/tfrun/hclgen"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

func write(t *testing.T, c *hclgen.Config, path ...string) {
	t.Helper()
	if err := c.Write(filepath.Join(path...)); err != nil {
		t.Fatal(err)
	}
}

func decode(t *testing.T, text string) (v any) {
	t.Helper()
	dec := json.NewDecoder(strings.NewReader(text))
	dec.UseNumber()
	if err := dec.Decode(&v); err != nil {
		t.Fatal(err)
	}
	return v
}

func TestEveryBlockApplies(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		dir, env := t.TempDir(), testenv.Env(t)
		var root, child hclgen.Config
		for _, declare := range everyBlock(&root) {
			declare()
		}
		child.RequireProvider(hclgen.Requirement{Name: "random", Source: "hashicorp/random", Aliases: []string{"inner"}})
		child.Resource(hclgen.Resource{Type: "random_pet", Name: "p", Provider: hclgen.ProviderRef{Name: "random", Alias: "inner"}})
		child.Output(hclgen.Output{Name: "out", Value: child.Variable(hclgen.Variable{Name: "in"})})
		write(t, &root, dir, "main.tf")
		write(t, &child, dir, "child", "main.tf")
		e.Run(t, dir, env, "fmt", "-check", "-recursive")
		e.Run(t, dir, env, "init")
		if out := e.Run(t, dir, env, "apply", "-auto-approve", "-no-color"); !strings.Contains(out, "1 imported, 5 added") {
			t.Error(out)
		}
		if got := strings.TrimSpace(e.Run(t, dir, env, "output", "-json", "list")); got != `["echo ${HOME}\n","echo ${HOME}\n",7,0]` {
			t.Errorf("got %s", got)
		}
	})
}

func TestAwkwardValuesSurviveTheEngines(t *testing.T) {
	t.Parallel()
	want := m{"awkward": decode(t, contents(t, testenv.Case(t, "awkward-values"), "values.json"))}
	values := jsonValue(2)
	for seed := range 200 {
		raw, err := json.Marshal(values.Example(seed))
		if err != nil {
			t.Fatal(err)
		}
		want[fmt.Sprint("random", seed)] = decode(t, string(raw))
	}
	sameNumber := cmp.Comparer(func(a, b json.Number) bool {
		x, _ := new(big.Rat).SetString(string(a))
		y, _ := new(big.Rat).SetString(string(b))
		return x.Cmp(y) == 0
	})
	testenv.Each(t, testenv.Engines, func(t *testing.T, e testenv.Engine) {
		dir, env := t.TempDir(), testenv.Env(t)
		var c hclgen.Config
		c.Export(hclgen.Output{Name: "values", Value: want})
		write(t, &c, dir, "main.tf")
		e.Run(t, dir, env, "fmt", "-check")
		e.Run(t, dir, env, "apply", "-auto-approve")
		if diff := cmp.Diff(any(want), decode(t, e.Run(t, dir, env, "output", "-json", "values")), sameNumber); diff != "" {
			t.Error(diff)
		}
	})
}

func awsCluster() *hclgen.Config {
	type rule struct {
		From     int      `hcl:"from_port"`
		To       int      `hcl:"to_port"`
		Protocol string   `hcl:"protocol"`
		CIDRs    []string `hcl:"cidr_blocks"`
		Self     *bool    `hcl:"self"`
	}
	type securityGroup struct {
		VPC     hclgen.Expr       `hcl:"vpc_id"`
		Ingress []rule            `hcl:"ingress,block"`
		Egress  *rule             `hcl:"egress,block"`
		Tags    map[string]string `hcl:"tags"`
	}
	c := new(hclgen.Config)
	c.RequireProvider(hclgen.Requirement{Name: "aws", Source: "hashicorp/aws"})
	c.Provider(hclgen.Provider{
		Name: "aws", Body: m{"region": "us-east-1", "access_key": "offline", "secret_key": "offline"},
		Extra: m{"skip_credentials_validation": true, "skip_metadata_api_check": true, "skip_requesting_account_id": true},
	})
	tags := map[string]string{"kubernetes.io/cluster/demo": "owned"}
	vpc := c.Resource(hclgen.Resource{Type: "aws_vpc", Name: "main", Body: m{"cidr_block": "10.0.0.0/16", "tags": tags}})
	subnets := c.Resource(hclgen.Resource{Type: "aws_subnet", Name: "private", Count: 3, Body: m{
		"vpc_id": vpc.Attr("id"), "cidr_block": hclgen.Call("cidrsubnet", vpc.Attr("cidr_block"), 8, hclgen.Ref("count.index")),
	}})
	c.Export(hclgen.Output{Name: "vpc_id", Value: vpc.Attr("id")})
	for _, role := range []string{"masters", "nodes"} {
		group := c.Resource(hclgen.Resource{Type: "aws_security_group", Name: role, Body: securityGroup{
			VPC: vpc.Attr("id"), Tags: tags,
			Ingress: []rule{{From: 443, To: 443, Protocol: "tcp", CIDRs: []string{"10.0.0.0/8"}}, {Protocol: "-1", Self: new(true)}},
			Egress:  &rule{Protocol: "-1", CIDRs: []string{"0.0.0.0/0"}},
		}})
		template := c.Resource(hclgen.Resource{Type: "aws_launch_template", Name: role, Lifecycle: hclgen.Lifecycle{CreateBeforeDestroy: true}, Body: m{
			"image_id": "ami-12345678", "instance_type": "m5.large", "vpc_security_group_ids": []any{group.Attr("id")},
			"user_data":             c.File(hclgen.File{Name: "data/" + role + ".sh", Content: []byte("#!/bin/sh\n")}).Base64(),
			"block_device_mappings": []hclgen.Block{{Body: m{"device_name": "/dev/xvda", "ebs": hclgen.Block{Body: m{"volume_size": 64}}}}},
		}})
		scaling := c.Resource(hclgen.Resource{Type: "aws_autoscaling_group", Name: role, Body: m{
			"min_size": 0, "max_size": 3, "vpc_zone_identifier": subnets.Splat().Attr("id"),
			"launch_template": hclgen.Block{Body: m{"id": template.Attr("id"), "version": "$Latest"}},
			"tag":             hclgen.Dynamic{ForEach: tags, Content: m{"key": hclgen.Ref("tag.key"), "value": hclgen.Ref("tag.value"), "propagate_at_launch": true}},
		}})
		c.ExportList("autoscaling_groups", scaling.Attr("id"))
	}
	return c
}

func TestAWSClusterPlansOffline(t *testing.T) {
	t.Parallel()
	e, dir, env := testenv.Terraform, t.TempDir(), testenv.Env(t)
	write(t, awsCluster(), dir, "main.tf")
	e.Run(t, dir, env, "fmt", "-check")
	e.Run(t, dir, env, "init")
	e.Run(t, dir, env, "validate")
	out := strings.Join(strings.Fields(e.Run(t, dir, env, "plan", "-no-color")), " ")
	for _, want := range []string{"10 to add", "from_port = 443", "volume_size = 64", `key = "kubernetes.io/cluster/demo"`, `user_data = "IyEvYmluL3NoCg=="`, "+ autoscaling_groups = ["} {
		if !strings.Contains(out, want) {
			t.Errorf("the plan lacks %s", want)
		}
	}
}
