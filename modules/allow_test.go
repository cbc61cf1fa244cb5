package modules_test

import (
	"errors"
	"testing"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/modules"
)

func TestAllow(t *testing.T) {
	allow := modules.Allow{
		Providers:    []string{"HashiCorp/aws", "example.com/acme/*"},
		Sources:      []string{"terraform-aws-modules/*", "git::https://git.example.com/infra/vpc.git", "git::https://git.example.com/public/*"},
		Provisioners: []string{"remote-exec"},
	}
	provider := func(address string) modules.Tree {
		return modules.Tree{Providers: []modules.Provider{{Address: address}}}
	}
	source := func(text string) modules.Tree { return modules.Tree{Calls: []modules.Call{{Source: text}}} }
	program := func(kind, name string) modules.Tree {
		return modules.Tree{Programs: []modules.Program{{Kind: kind, Type: name}}}
	}
	for want, trees := range map[bool][]modules.Tree{
		true: {
			{}, {Backend: "local"}, {Calls: []modules.Call{{Source: "../x", Local: true}}},
			provider("registry.terraform.io/hashicorp/aws"), provider("registry.opentofu.org/hashicorp/aws"), provider("example.com/acme/dns"),
			source("terraform-aws-modules/vpc/aws"), source("git::https://git.example.com/infra/vpc.git//sub?ref=v1..2"),
			source("git::https://git.example.com/public/a.git"), program(modules.Provisioner, "remote-exec"),
		},
		false: {
			{Backend: "s3"}, provider("evil.example/hashicorp/aws"), provider("registry.terraform.io/hashicorp/awscc"), provider("example.com/acmeco/dns"),
			source(""), source("/etc"), source("git::https://git.example.com/infra/vpc.git.evil"), source("git::https://git.example.com/public/../private/a.git"),
			source("git::https://git.example.com/public/%2E./private/a.git"), source("evil.example/terraform-aws-modules/vpc/aws"),
			program(modules.Provisioner, "local-exec"), program(modules.Block, "remote-exec"),
		},
	} {
		for _, tree := range trees {
			err := allow.Admit(t.Context(), &tree)
			if refusal, _ := errors.AsType[*diags.NotAdmittedError](err); (err == nil) != want || err != nil && len(refusal.Refused) != 1 {
				t.Errorf("%+v: %v", tree, err)
			}
		}
	}
}
