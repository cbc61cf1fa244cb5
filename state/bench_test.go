package state_test

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/state"
)

const subnet = `
        {
          "index_key": %[1]d,
          "schema_version": 1,
          "attributes": {
            "arn": "arn:aws:ec2:us-east-1:123456789012:subnet/subnet-%017[1]x",
            "assign_ipv6_address_on_creation": false,
            "availability_zone": "us-east-1a",
            "cidr_block": "10.0.%[2]d.0/24",
            "id": "subnet-%017[1]x",
            "map_public_ip_on_launch": false,
            "region": "us-east-1",
            "tags": {
              "Name": "private-%[1]d"
            },
            "timeouts": null,
            "vpc_id": "vpc-0123456789abcdef0"
          },
          "sensitive_attributes": [],
          "dependencies": [
            "aws_vpc.main"
          ]
        }`

// writeSubnets writes a state of at least size bytes, indented as the engine does it.
func writeSubnets(b *testing.B, path string, size int) {
	f, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	w := bufio.NewWriter(f)
	fmt.Fprint(w, `{"version":4,"terraform_version":"1.15.5","serial":1,"lineage":"l","resources":[{"mode":"managed","type":"aws_subnet",
		"name":"private","provider":"provider[\"registry.terraform.io/hashicorp/aws\"]","instances":[`)
	for i := 0; size > 0; i++ {
		if i > 0 {
			fmt.Fprint(w, ",")
		}
		n, _ := fmt.Fprintf(w, subnet, i, i%256)
		size -= n
	}
	fmt.Fprint(w, "]}]}")
	if err := errors.Join(w.Flush(), f.Close()); err != nil {
		b.Fatal(err)
	}
}

// BenchmarkRead also reports the peak of the heap, garbage included, as a multiple of the file's size.
func BenchmarkRead(b *testing.B) {
	for _, megabytes := range []int{10, 50, 100} {
		b.Run(fmt.Sprintf("%dMB", megabytes), func(b *testing.B) {
			path, size := filepath.Join(b.TempDir(), "state"), megabytes*1e6
			writeSubnets(b, path, size)
			b.SetBytes(int64(size))
			var peak uint64
			for b.Loop() {
				runtime.GC()
				done := make(chan error, 1)
				go func() {
					_, err := state.ReadFile(path)
					done <- err
				}()
				heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
				for len(done) == 0 {
					time.Sleep(time.Millisecond)
					metrics.Read(heap)
					peak = max(peak, heap[0].Value.Uint64())
				}
				if err := <-done; err != nil {
					b.Fatal(err)
				}
			}
			ratio := float64(peak) / float64(size)
			b.ReportMetric(ratio, "peak/size")
			if ratio >= 5 {
				b.Errorf("the heap reached %.1f times the file's size", ratio)
			}
		})
	}
}

// BenchmarkQuery answers one question about 200 AWS subnets, with this package and with the engine.
func BenchmarkQuery(b *testing.B) {
	dir, env := testenv.Case(b, "aws-network"), testenv.Env(b)
	path := filepath.Join(dir, "terraform.tfstate")
	writeSubnets(b, path, 200*len(subnet))
	b.Run("state", func(b *testing.B) {
		for b.Loop() {
			s, err := state.ReadFile(path)
			if err != nil {
				b.Fatal(err)
			}
			var ids []string
			matches, err := s.Query("aws_subnet.private[*].id")
			if err := errors.Join(err, matches.Decode(&ids)); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("show-json", func(b *testing.B) {
		testenv.Terraform.Run(b, dir, env, "init")
		for b.Loop() {
			testenv.Terraform.Run(b, dir, env, "show", "-json")
		}
	})
}
