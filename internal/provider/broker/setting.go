package broker

import (
	"bytes"
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/engine"
)

// A provider's setting is all that its schema and its verdicts are taken to
// depend on: its package, the names of all variables, and the values of those
// that it may read. The binary alone does not fix them: an argument with a
// default from the environment is required or optional as the environment has it.

// variable is one entry of the environment.
type variable struct{ name, value string }

// variablesOf leaves out the shell's bookkeeping, and input variables, whose values reach a provider in its requests.
func variablesOf(env []string) (all []variable) {
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if name != "_" && name != "OLDPWD" && name != "SHLVL" && !strings.HasPrefix(name, engine.EnvVariablePrefix) {
			all = append(all, variable{name, value})
		}
	}
	return all
}

// places say where a job runs, and are in nearly every binary.
var places = []string{"PWD", "HOME", "PATH", "TMPDIR", "USER", "HOSTNAME", engine.EnvDataDir, engine.EnvWorkspace}

// settingFor names the setting. mentioned has a 1 for each variable whose name the package holds.
func (p *provider) settingFor(variables []variable, mentioned []byte) string {
	// A provider may put a name together from parts, and such a name starts with its own.
	ownPrefix := strings.ToUpper(strings.ReplaceAll(path.Base(p.address), "-", "_")) + "_"
	parts := []string{p.launch.pkg.hash, p.address}
	for i, v := range variables {
		mayRead := mentioned[i] == 1 || strings.HasPrefix(v.name, ownPrefix)
		if mayRead && !slices.Contains(places, v.name) {
			parts = append(parts, v.name+"="+p.session.cache.standIn(v.value, v.name))
		} else {
			parts = append(parts, v.name)
		}
	}
	return p.session.cache.name("setting", parts...)
}

// learn finds the provider's setting, and its schema there.
func (p *provider) learn(ctx context.Context) error {
	cache, pkg := p.session.cache, p.launch.pkg
	variables := variablesOf(p.launch.env)
	var variableNames []string
	exact := []string{p.launch.dir}
	for _, v := range variables {
		variableNames = append(variableNames, v.name)
		exact = append(exact, v.name+"="+v.value)
	}
	p.origin = cache.secretName("origin", exact...)

	entry := cache.name("mentions", append([]string{pkg.hash}, variableNames...)...)
	mentioned, searched := cache.get(entry)
	if searched {
		p.setting = p.settingFor(variables, mentioned)
		if p.recall() {
			return nil
		}
	}
	described := make(chan error)
	go func() { described <- p.describe(ctx) }()
	var searchErr error
	if !searched {
		mentioned, searchErr = pkg.mentions(ctx, variableNames)
	}
	if err := cmp.Or(<-described, searchErr); err != nil {
		return err
	}
	cache.remember(entry, mentioned)
	p.setting = p.settingFor(variables, mentioned)
	p.rememberFacts()
	return nil
}

// checkSchema asks the provider after all, when a step has failed on a schema that it
// gave in another folder or environment. The engine and the provider both hold a
// configuration to their own schema, so a wrong one shows as a failure.
func (p *provider) checkSchema(ctx context.Context) {
	if p.launch.facts.Origin == p.origin {
		return
	}
	asked := &provider{session: p.session, address: p.address, launch: p.launch, setting: p.setting, origin: p.origin}
	err := asked.describe(ctx)
	asked.spare.stop()
	if err != nil {
		return // the step's own failure stands
	}
	asked.rememberFacts()
	if !bytes.Equal(inAnyOrder(asked.schema.encode()), inAnyOrder(p.schema.encode())) {
		p.doubt("its schema here differs from the one that it gave in another folder or environment")
	}
}
