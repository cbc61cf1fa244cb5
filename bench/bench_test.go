package main

import (
	"bytes"
	"context"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

func TestEveryContenderOfASmallWorkloadRuns(t *testing.T) {
	testenv.NotShort(t)
	var out bytes.Buffer
	if err := run(t.Context(), []string{"-rounds=1", "-repeat=false", "-workloads=plan-10,apply-10", "-engines=tofu"}, &out, io.Discard); err != nil {
		t.Fatal(err)
	}
	if rows := regexp.MustCompile(`(?m)^\| (plan|apply)-10 \| tofu \| .* \| \d+\.\d{3} \|`).FindAllString(out.String(), -1); len(rows) != 8 {
		t.Errorf("got %d rows:\n%s", len(rows), &out)
	}
}

func TestContendersTakeTurnsAndAreChecked(t *testing.T) {
	var order []string
	planning := func(name string, resources int) contender {
		return contender{name: name, run: func(context.Context) (int, error) {
			order = append(order, name)
			return resources, nil
		}}
	}
	all := []contender{planning("a", 1), planning("b", 1)}
	p := &project{dir: t.TempDir(), workload: workload{resources: 1, contenders: func(*project) []contender { return all }}}
	if _, err := measure(t.Context(), p, 3); err != nil || !slices.Equal(order, []string{"a", "b", "b", "a", "a", "b"}) {
		t.Errorf("got %v, %v", order, err)
	}
	all = append(all, planning("wrong", 0))
	if _, err := measure(t.Context(), p, 1); err == nil {
		t.Error("a wrong plan was timed")
	}
}

func TestBuildsTakeTurnsWithTheirOwnCaches(t *testing.T) {
	var ran []string
	contenders := func(p *project) []contender {
		run := func(context.Context) (int, error) {
			ran = append(ran, p.cli+" "+filepath.Base(filepath.Dir(p.env.Get("TFRUN_CACHE_DIR"))))
			return 0, nil
		}
		return []contender{{name: "plain engine"}, {name: "tfrun, in a host", inProcess: true}, {name: "tfrun CLI", run: run}}
	}
	p := &project{dir: t.TempDir(), workload: workload{contenders: amongBuilds(contenders, []string{"old", "new"})}}
	if _, err := measure(t.Context(), p, 1); err != nil || !slices.Equal(ran, []string{"old build-0", "new build-1", "old build-0", "new build-1"}) {
		t.Errorf("got %q, %v", ran, err)
	}
}

func TestRows(t *testing.T) {
	const s = time.Second
	var out bytes.Buffer
	printRows(&out, &project{}, []result{
		{times: []time.Duration{9 * s, 100 * s, 8 * s}},
		{contender: contender{target: 3}, times: []time.Duration{4 * s, 2 * s}, peak: 5 << 20},
		{contender: contender{target: 3}, times: []time.Duration{4 * s}},
	})
	for _, want := range []string{"| 3.000 | 2.000–4.000 | 3.00 | 3 met | 5 |", "| 2.25 | 3 **missed** | - |"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in\n%s", want, &out)
		}
	}
}
