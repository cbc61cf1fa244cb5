package command_test

import (
	"fmt"
	"io"
	"syscall"
	"testing"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/views"
)

// BenchmarkOwnCost measures this process alone, without the engine, over an apply
// with a secret and three views. The peak is the process's, so sizes ascend.
func BenchmarkOwnCost(b *testing.B) {
	usage := func() (cpu time.Duration, peakMB float64) {
		var u syscall.Rusage
		must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &u))
		return time.Duration(u.Utime.Nano() + u.Stime.Nano()), float64(u.Maxrss) / 1024
	}
	for _, size := range []int{300, 1000, 3000} {
		for _, e := range testenv.Both {
			b.Run(fmt.Sprint(size, "/", e.Name), func(b *testing.B) {
				b.ReportAllocs()
				before, _ := usage()
				for b.Loop() {
					host := hostFor(b, e, fmt.Sprintf(`
variable "password" { sensitive = true }
resource "terraform_data" "a" {
  count = %d
  input = { name = "item-${count.index}", password = var.password }
}`, size))
					host.View = views.Multi(views.NewHuman(io.Discard), views.NewJSON(io.Discard), views.NewMarkdown(io.Discard))
					if done := apply(b, host, arguments.Secret("password", "a-password")).Completed; len(done) != size {
						b.Fatalf("%d completed", len(done))
					}
				}
				after, peak := usage()
				b.ReportMetric((after-before).Seconds()*1000/float64(b.N), "own-cpu-ms/op")
				b.ReportMetric(peak, "peak-MB")
			})
		}
	}
}
