package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/plugin"
	"github.com/tfrun-sdk/tfrun/views"
)

const planFile = "bench.tfplan"

// noSlower is the target of being at most 5% slower.
const noSlower = 1 / 1.05

// settle lets the broker start the next provider, so that it does so in nobody's turn.
const settle = 1500 * time.Millisecond

func networkContenders(p *project) []contender {
	host := p.sdk("tfrun, long-lived host", 30, &plugin.Broker{MaxReady: 1, MaxIdle: time.Hour})
	host.resident = true
	host.after = func() error {
		time.Sleep(settle)
		return nil
	}

	turns := 0
	override := filepath.Join(p.dir, "turn_override.tf")
	newConfig := p.commandLine("tfrun CLI, provider configuration changed", 3)
	newConfig.before = func() error {
		turns++
		return os.WriteFile(override, fmt.Appendf(nil, "provider \"aws\" {\n  access_key = \"key-%d\"\n}\n", turns), 0o600)
	}
	newConfig.after = func() error { return os.Remove(override) }

	emptyCache := filepath.Join(p.home, "empty-cache")
	cold := p.commandLine("tfrun CLI, empty caches", 1.5, "TFRUN_CACHE_DIR="+emptyCache)
	cold.before = func() error { return os.RemoveAll(emptyCache) }

	// These need no priming: they share a cache that is primed already, or start from none.
	newConfig.prime, cold.prime = false, false
	return []contender{p.terraformExec(true), p.plain(), host, p.commandLine("tfrun CLI, caches on disk", 15), newConfig, cold}
}

func largeContenders(p *project) []contender {
	return []contender{p.terraformExec(true), p.plain(), p.commandLine("tfrun CLI, caches on disk", 4)}
}

func builtInContenders(p *project) []contender {
	all := []contender{p.terraformExec(!p.apply), p.plain(), p.sdk("tfrun, long-lived host", noSlower, &plugin.Broker{})}
	switch {
	case p.apply && p.repeat > 1:
		// tfrun reads every plan before it applies it, and this shows what that alone costs.
		reading := p.terraformExec(true)
		reading.name += ", reading the plan too"
		return append(all, reading)
	case p.apply:
		return all
	}
	return append(all, p.commandLine("tfrun CLI", 0))
}

// terraformExec keeps one handle, and has asked the engine's version before it is timed.
func (p *project) terraformExec(show bool) contender {
	var tf *tfexec.Terraform
	return contender{
		name: "terraform-exec", inProcess: true,
		before: func() (err error) {
			if tf != nil {
				return nil
			}
			tf, err = newLibrary(p)
			return err
		},
		run: func(ctx context.Context) (int, error) {
			if _, err := tf.Plan(ctx, tfexec.Out(planFile)); err != nil {
				return 0, err
			}
			if show {
				plan, err := tf.ShowPlanFile(ctx, planFile)
				if err != nil {
					return 0, err
				}
				if !p.apply {
					return len(plan.ResourceChanges), nil
				}
			}
			return 0, tf.Apply(ctx, tfexec.DirOrPlan(planFile))
		},
	}
}

// plain is the engine's two commands, as a script would run them.
func (p *project) plain() contender {
	return contender{name: "plain engine", run: func(ctx context.Context) (int, error) {
		if _, err := p.exec(ctx, nil, p.engine.Binary(), "plan", "-input=false", "-out", planFile); err != nil {
			return 0, err
		}
		if p.apply {
			_, err := p.exec(ctx, nil, p.engine.Binary(), "apply", "-input=false", planFile)
			return 0, err
		}
		return p.plainProgram().show(ctx)
	}}
}

func (p *project) sdk(name string, target float64, broker *plugin.Broker) contender {
	host := command.Host{Dir: p.dir, Env: p.env, Engine: p.engine.Binary(), Broker: broker}
	return contender{
		name: name, target: target, inProcess: true, prime: true,
		close: func() error {
			broker.Close()
			return nil
		},
		run: func(ctx context.Context) (int, error) {
			if p.apply {
				_, err := command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true}}.Run(ctx)
				return 0, err
			}
			result, err := command.Plan{Host: host, Args: arguments.Plan{Out: planFile}}.Run(ctx)
			if err != nil {
				return 0, err
			}
			return len(result.Plan.Changes), nil
		},
	}
}

// commandLine runs a new tfrun process, which reads the plan back as the SDK does, and parses its stream.
func (p *project) commandLine(name string, target float64, env ...string) contender {
	return contender{name: name, target: target, prime: true, run: func(ctx context.Context) (int, error) {
		stream, err := p.exec(ctx, env, p.cli, "-engine="+p.engine.Binary(), "plan", "-json", "-out", planFile)
		if err != nil {
			return 0, err
		}
		for line := range bytes.Lines(stream) {
			switch event := views.Unmarshal(line).(type) {
			case views.BrokerSkipped:
				return 0, fmt.Errorf("the broker was skipped: %s", event.Reason)
			case views.Finished:
				return event.Result.Planned.Add, nil
			}
		}
		return 0, fmt.Errorf("the stream has no result:\n%s", stream)
	}}
}
