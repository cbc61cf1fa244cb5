//go:build servers && linux

package fleet

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
)

// processorMS gives the time that a process has used, and that its ended children have.
func processorMS(pid any) (own, children float64) {
	_, stat, _ := strings.Cut(readText(fmt.Sprintf("/proc/%v/stat", pid)), ") ")
	var ticks [4]float64
	for i := range ticks {
		ticks[i], _ = strconv.ParseFloat(strings.Fields(stat)[11+i], 64)
	}
	return (ticks[0] + ticks[1]) * 10, (ticks[2] + ticks[3]) * 10
}

// BenchmarkRoot takes b.N new roots of one resource through the SDK alone, and
// through the fleet. The difference is the fleet's overhead.
func BenchmarkRoot(b *testing.B) {
	server := startTemporal(b)
	measure := func(name string, work func(r *rig, roots []Root) (rolloutID string)) {
		b.Run(name, func(b *testing.B) {
			r := newRig(b, server.Client)
			r.worker(b.TempDir())
			roots := make([]Root, b.N)
			for i := range roots {
				roots[i] = r.root(fmt.Sprint("root-", i), `resource "terraform_data" "a" {}`)
			}
			worker, engine := processorMS("self")
			temporal, _ := processorMS(server.PID)
			b.ResetTimer()
			id := work(r, roots)
			b.StopTimer()

			perRoot := func(total float64, unit string) { b.ReportMetric(total/float64(b.N), unit+"/op") }
			workerNow, engineNow := processorMS("self")
			perRoot(workerNow-worker, "worker-cpu-ms")
			perRoot(engineNow-engine, "engine-cpu-ms")
			if id == "" {
				return
			}
			temporalNow, _ := processorMS(server.PID)
			perRoot(temporalNow-temporal, "server-cpu-ms")
			parent := historyOf(b, server.Client, id, "")
			events, size := len(parent.Events), proto.Size(parent)
			perRoot(float64(events), "rollout-events")
			for _, root := range roots {
				history := historyOf(b, server.Client, WorkflowID(root), "")
				events, size = events+len(history.Events), size+proto.Size(history)
			}
			perRoot(float64(events), "events")
			perRoot(float64(size), "history-B")
		})
	}
	inFleet := func(options Options, concurrency int) func(*rig, []Root) string {
		return func(r *rig, roots []Root) string {
			id, err := r.Start(r.t.Context(), Request{Roots: roots, Options: options, Concurrency: concurrency})
			r.must(err)
			report, err := r.Wait(r.t.Context(), id)
			r.must(err)
			r.must(report.Err())
			return id
		}
	}
	host := func(r *rig, root Root) command.Host {
		return command.Host{Dir: root.Dir, Env: r.env, Engine: r.engine.Path(r.t)}
	}

	measure("apply/sdk", func(r *rig, roots []Root) string {
		for _, root := range roots {
			_, err := command.Apply{Host: host(r, root), Args: arguments.Apply{AutoApprove: true}}.Run(r.t.Context())
			r.must(err)
		}
		return ""
	})
	measure("apply/fleet", inFleet(auto, 1))
	measure("apply/fleet-by-8", inFleet(auto, 8))
	measure("drift/sdk", func(r *rig, roots []Root) string {
		for _, root := range roots {
			_, err := command.Plan{Host: host(r, root)}.Run(r.t.Context())
			r.must(err)
		}
		return ""
	})
	measure("drift/fleet", inFleet(Options{Operation: Drift}, 1))
}
