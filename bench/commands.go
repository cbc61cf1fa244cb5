package main

import (
	"bytes"
	"context"
)

// commandLines is a job of the engine's own commands, which terraform-exec does not all have.
type commandLines struct {
	target float64
	lines  [][]string
	// mark is what they print once for each resource of the workload.
	mark string
}

func (c commandLines) contenders(p *project) []contender {
	contend := func(name string, t program) contender {
		return contender{name: name, run: func(ctx context.Context) (marks int, err error) {
			for _, line := range c.lines {
				text, err := t.run(ctx, line...)
				if err != nil {
					return 0, err
				}
				marks += bytes.Count(text, []byte(c.mark))
			}
			return marks, nil
		}}
	}
	tfrun := contend("tfrun CLI", p.tfrunProgram())
	tfrun.target = c.target
	tfrun.prime = true
	return []contender{contend("plain engine", p.plainProgram()), tfrun}
}

const (
	oneTeam  = "-var=team=one"
	logGroup = "aws_cloudwatch_log_group.service[0]"
)

func commandWorkloads(service string) []workload {
	onService := func(name string, resources int, mark string, lines ...[]string) workload {
		job := commandLines{target: 10, lines: lines, mark: mark}
		return workload{name: name, source: service, resources: resources, repeat: 1, emulated: true, setUp: buildService, contenders: job.contenders}
	}
	tests := commandLines{target: 8, lines: [][]string{{"test", "-no-color"}}, mark: `"... pass`}
	return []workload{
		{name: "test", source: "testdata/cases/aws-tests", resources: 5, repeat: 1, contenders: tests.contenders},
		onService("rm-and-import", 1, "Import successful", []string{"state", "rm", logGroup}, []string{"import", oneTeam, logGroup, "/one/service-0"}),
		onService("state-show", 1, "retention_in_days", []string{"state", "show", logGroup}),
		onService("graph", 1, "digraph", []string{"graph"}),
		onService("console", 5, "arn:aws:sns", []string{"console", oneTeam}),
	}
}

// buildService applies the 20 resources, and leaves a question for the console.
func buildService(ctx context.Context, p *project) error {
	_, err := p.tfrunProgram().run(ctx, "apply", "-auto-approve", oneTeam)
	p.input = "aws_sns_topic.alerts[*].arn\n"
	return err
}
