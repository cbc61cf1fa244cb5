package modules

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
)

// Allow is a rule for command.Host.Admit. It refuses whatever it does not list, so the
// zero value admits only built-in resources and local modules. An entry that ends in "*" covers all that begins so.
type Allow struct {
	// Providers holds addresses such as "hashicorp/aws" or "example.com/acme/*". One without a host is for both engines' registries.
	Providers []string
	// Sources holds those of modules, such as "terraform-aws-modules/*" or "git::https://git.example.com/infra/vpc.git".
	// An entry also covers the source's subfolders, and its query, such as "?ref=v2".
	Sources []string
	// Provisioners holds their types, such as "remote-exec".
	Provisioners []string
	// Programs holds the Type of each other [Program], such as "external".
	Programs []string
	// Backends holds their types. A configuration may always keep its state locally.
	Backends []string
}

// Admit returns an error that names all that is not allowed.
func (a Allow) Admit(_ context.Context, tree *Tree) error {
	var refused []string
	refuse := func(format string, args ...any) { refused = append(refused, fmt.Sprintf(format, args...)) }
	if backend := tree.Backend; backend != "" && backend != "local" && !covers(a.Backends, backend) {
		refuse("the backend %q", backend)
	}
	for _, provider := range tree.Providers {
		if !a.allowsProvider(provider.Address) {
			refuse("the provider %s", provider.Address)
		}
	}
	for _, call := range tree.Calls {
		if !call.Local && !a.allowsSource(call.Source) {
			refuse("the source %q of %s (%s)", call.Source, call.Address, call.Place)
		}
	}
	for _, program := range tree.Programs {
		allowed := a.Programs
		if program.Kind == Provisioner {
			allowed = a.Provisioners
		}
		if !covers(allowed, program.Type) {
			refuse("the %s %q in %s (%s)", strings.ReplaceAll(program.Kind, "_", " "), program.Type, program.Address, program.Place)
		}
	}
	if refused == nil {
		return nil
	}
	return &diags.NotAdmittedError{Refused: refused}
}

func covers(entries []string, text string) bool {
	return slices.ContainsFunc(entries, func(entry string) bool {
		prefix, isPrefix := strings.CutSuffix(entry, "*")
		return entry == text || isPrefix && strings.HasPrefix(text, prefix)
	})
}

func (a Allow) allowsProvider(address string) bool {
	host, short, _ := strings.Cut(address, "/")
	isUsual := host == "registry.terraform.io" || host == "registry.opentofu.org"
	return slices.ContainsFunc(a.Providers, func(entry string) bool {
		if entry = strings.ToLower(entry); strings.Count(entry, "/") == 1 && !strings.Contains(entry, ".") {
			return isUsual && covers([]string{entry}, short)
		}
		return covers([]string{entry}, address)
	})
}

// climbs fits a source that could begin as an allowed one does, and lead elsewhere.
var climbs = regexp.MustCompile(`(?i)(\.|%2e){2}|\\|%2f|%5c`)

func (a Allow) allowsSource(source string) bool {
	place, _, _ := strings.Cut(source, "?")
	if climbs.MatchString(place) {
		return slices.Contains(a.Sources, "*")
	}
	return covers(a.Sources, source) || slices.ContainsFunc(a.Sources, func(entry string) bool {
		return place == entry || strings.HasPrefix(place, entry+"//")
	})
}
