// Generate writes a configuration from Go values, applies it, and gathers from its state. Its machines are
// terraform_data, so it needs an engine but no provider or cloud.
//
//	go run ./examples/generate DIR
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/hclgen"
	"github.com/tfrun-sdk/tfrun/state"
	"github.com/tfrun-sdk/tfrun/views"
)

type machine struct {
	Name      hclgen.Expr `hcl:"name"`
	PrivateIP hclgen.Expr `hcl:"private_ip"`
	UserData  hclgen.Expr `hcl:"user_data"`
}

func cluster(name string) *hclgen.Config {
	c := new(hclgen.Config)
	c.RequireVersion(">= 1.4")
	network := c.Resource(hclgen.Resource{Type: "terraform_data", Name: "network", Body: map[string]any{"input": "10.0.0.0/16"}})
	script := c.File(hclgen.File{Name: "data/boot.sh", Content: []byte("echo joining as ${HOSTNAME}\n")})
	for i, pool := range []struct {
		role string
		size int
	}{{"bootstrap", 1}, {"master", 3}} {
		index := hclgen.Ref("count.index")
		subnet := hclgen.Call("cidrsubnet", network.Attr("output"), 8, i)
		machines := c.Resource(hclgen.Resource{Type: "terraform_data", Name: pool.role, Count: pool.size, Body: map[string]any{
			"input": machine{
				Name:      hclgen.Template(name, "-", pool.role, "-", index),
				PrivateIP: hclgen.Call("cidrhost", subnet, hclgen.Code("10 + count.index")),
				UserData:  script.Text(),
			},
		}})
		c.Export(hclgen.Output{Name: pool.role + "_names", Value: machines.Splat().Attr("output", "name")})
	}
	return c
}

func run(ctx context.Context, host command.Host, out io.Writer) error {
	if err := cluster("demo").Write(filepath.Join(host.Dir, "main.tf")); err != nil {
		return err
	}
	if _, err := (command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true}}).Run(ctx); err != nil {
		return err
	}
	s, err := command.State{Host: host}.Run(ctx)
	if err != nil {
		return err
	}

	var names []string
	matches, err := s.Query("terraform_data.control_plane[*].output.name", "terraform_data.master[*].output.name")
	if err != nil {
		return err
	}
	if err := matches.Decode(&names); err != nil {
		return err
	}
	fmt.Fprintln(out, "masters:", names)

	hosts, err := s.Hosts(state.HostQuery{
		Patterns: []string{"terraform_data.bootstrap"},
		Platforms: []state.Platform{{Name: "demo", Types: []string{"terraform_data"}, Collect: func(p *state.Probe, m *state.Instance) {
			p.Private(m, "output.private_ip")
		}}},
	})
	for _, h := range hosts {
		fmt.Fprintln(out, h.Address, h.Private)
	}
	return err
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generate DIR")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, command.Host{Dir: os.Args[1], View: views.NewHuman(os.Stderr)}, os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
