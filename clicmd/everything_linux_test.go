//go:build servers

package clicmd_test

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/state"
	"github.com/tfrun-sdk/tfrun/views"
)

var killRounds = flag.Int("kill-rounds", 6, "rounds of TestRandomKills on each engine")

// Each object is a file in the provider's cloud, as a witness that does not depend on tfrun. Going
// from one generation to the next creates, updates, deletes, and replaces in both orders.
const generations = `
variable "generation" { type = number }
resource "test_thing" "kept" {
  count = 4
  name  = "kept-${count.index}"
  value = var.generation
}
resource "test_thing" "own" {
  for_each = toset([for i in range(4) : "own-${var.generation}-${i}"])
  name     = each.key
}
resource "test_thing" "overlapped" {
  count = 3
  name  = "overlapped-${var.generation}-${count.index}"
  lifecycle { create_before_destroy = true }
}
resource "test_thing" "replaced" {
  count = 3
  name  = "after-${test_thing.overlapped[count.index].id}"
}
resource "test_thing" "provisioned" {
  count = 2
  name  = "provisioned-${var.generation}-${count.index}"
  provisioner "local-exec" { command = "sleep 0.02; echo >> ran.${self.name}" }
}
output "names" { value = test_thing.replaced[*].id }`

func s3Block(endpoint, key string) string {
	return fmt.Sprintf(`terraform {
  backend "s3" {
    bucket                      = "state"
    key                         = %q
    region                      = "us-east-1"
    endpoints                   = { s3 = %q }
    access_key                  = "test"
    secret_key                  = "test-secret"
    use_lockfile                = true
    use_path_style              = true
    skip_credentials_validation = true
    skip_metadata_api_check     = true
    skip_requesting_account_id  = true
  }
}
`, key, endpoint)
}

// killWhen kills every process, or the engine alone, some time after the stream has shown so many operations.
func (f folder) killWhen(engineAlone bool, operations int, pause time.Duration, args ...string) {
	host, stream := f.start(args...)
	for stream.count(`"apply_start"`)+stream.count(`"apply_complete"`) < operations && stream.count(`"type":"result"`) == 0 {
		time.Sleep(time.Millisecond)
	}
	time.Sleep(pause)
	if !engineAlone {
		f.killAll(host)
		return
	}
	killEngine(host) // unless it has ended
	_ = host.Wait()
}

func TestRandomKills(t *testing.T) {
	t.Parallel()
	testenv.NotShort(t)
	mirror, endpoint := providerMirror(t), testenv.S3(t)
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		random := rand.New(rand.NewPCG(*faultSeed, uint64(len(e.Name))))
		sites := map[string]site{}
		tally := map[string]int{}
		for round := range *killRounds {
			kind, engineAlone := []string{"local", "http", "s3"}[round%3], round%2 == 1
			if _, used := sites[kind]; !used {
				block := map[string]string{"http": testenv.NewHTTPBackend(t).Block(), "s3": s3Block(endpoint, e.Name)}[kind]
				sites[kind] = newSite(t, e, mirror, block+generations)
				sites[kind].succeed("apply", "-auto-approve", "-var=generation=-1")
			}
			operations, pause := 1+random.IntN(56), time.Duration(random.IntN(3000))*time.Microsecond
			passed := t.Run(fmt.Sprintf("%d %s alone=%t at %d", round, kind, engineAlone, operations), func(t *testing.T) {
				s := sites[kind]
				s.t = t
				generation := fmt.Sprint("-var=generation=", round)
				s.killWhen(engineAlone, operations, pause, "apply", "-auto-approve", generation)
				var repair views.Repair
				if repairs := s.succeed("recover").Repairs; len(repairs) > 0 {
					repair = repairs[0]
					tally["repairs"]++
				}
				tally["restored"] += len(repair.Restored)
				tally["tainted"] += len(repair.Tainted)
				tally["unknown"] += len(repair.Unknown)
				tally["unknown and made"] += s.checkWitnesses(repair, engineAlone)
				s.succeed("apply", "-auto-approve", generation)
				if s.checkWitnesses(views.Repair{}, true); len(s.objects()) != 16 {
					t.Errorf("after the next apply the cloud has %v", s.objects())
				}
			})
			if !passed {
				return
			}
		}
		t.Log(tally)
	})
}

// objects gives the cloud's objects with their values.
func (s site) objects() map[string]string {
	paths, _ := filepath.Glob(filepath.Join(string(s.cloud), "object.*"))
	objects := map[string]string{}
	for _, path := range paths {
		name := strings.TrimPrefix(filepath.Base(path), "object.")
		objects[name], _ = s.cloud.Get(name)
	}
	return objects
}

// checkWitnesses compares the cloud with the state. They may differ only where the repair says that it cannot
// know, and not at all if no provider died. It removes the objects that the state lacks, as a user would, and counts them.
func (s site) checkWitnesses(repair views.Repair, exact bool) (lacking int) {
	s.t.Helper()
	text, _ := s.run("state", "pull")
	saved, err := state.Read(strings.NewReader(text))
	must(s.t, err)
	excused := func(name string) bool {
		return !exact && slices.ContainsFunc(repair.Unknown, func(o views.UnknownOperation) bool { return strings.HasSuffix(o.Name, fmt.Sprintf("%q", name)) })
	}
	objects := s.objects()
	var instances []*state.Instance
	for _, resource := range saved.Resources {
		instances = append(instances, resource.Instances...)
	}
	for _, instance := range instances {
		if instance.Deposed != "" && saved.Instance(instance.Address) == nil {
			s.t.Errorf("%s is deposed, and nothing has replaced it", instance.Address)
		}
		var recorded struct{ Name, Value string }
		must(s.t, instance.Attributes.Decode(&recorded))
		if value, exists := objects[recorded.Name]; (!exists || value != recorded.Value) && !excused(recorded.Name) {
			s.t.Errorf("%s is %+v in the state, and the cloud has %v; %s", instance.Address, recorded, objects, describe(repair))
		}
		delete(objects, recorded.Name)
		index, _ := instance.Address.Key.AsInt()
		if key, _ := instance.Address.Key.AsString(); key != recorded.Name && !strings.HasSuffix(recorded.Name, fmt.Sprint("-", index)) {
			s.t.Errorf("%s has the object %s", instance.Address, recorded.Name)
		}
		// A tainted object is made again, and its provisioner runs again then.
		ran, _ := os.ReadFile(filepath.Join(s.dir, "ran."+recorded.Name))
		if instance.Tainted {
			_ = os.Remove(filepath.Join(s.dir, "ran."+recorded.Name))
		} else if instance.Address.Name == "provisioned" && len(ran) != 1 {
			s.t.Errorf("the provisioner of %s has run %d times", instance.Address, len(ran))
		}
	}
	for name := range objects {
		if !excused(name) {
			s.t.Errorf("%s was made, and is neither in the state nor unknown; %s", name, describe(repair))
		}
		must(s.t, s.cloud.Remove(name))
	}
	return len(objects)
}

func TestKillsOnAWS(t *testing.T) {
	t.Parallel()
	testenv.NotShort(t)
	emulator := testenv.AWS(t)
	testenv.Each(t, testenv.FullOr(testenv.Both, testenv.Terraform), func(t *testing.T, e testenv.Engine) {
		server := testenv.NewHTTPBackend(t)
		f := newFolder(t, e, "")
		f.dir = testenv.Case(t, "aws-service")
		f.env = append(f.env, emulator, "TF_VAR_team="+e.Name, "TF_VAR_services=6")
		testenv.Write(t, f.dir, "more.tf", server.Block()+`
resource "random_password" "alike" {
  count  = 4
  length = 12
}
resource "aws_ssm_parameter" "password" {
  count = 4
  name  = "/${var.team}/password-${count.index}"
  type  = "SecureString"
  value = random_password.alike[count.index].result
  tags  = { Hint = random_password.alike[count.index].result }
}
resource "aws_security_group" "web" {
  name = var.team
  ingress {
    from_port   = 443
    to_port     = 443
    protocol    = "tcp"
    cidr_blocks = ["10.0.0.0/8"]
  }
}`)
		const objects = 6*4 + 4 + 4 + 1
		f.killWhen(true, 30, 0, "apply", "-auto-approve")
		first := f.succeed("recover").Repairs[0]
		if planned := f.succeed("plan").Planned; len(first.Restored) < 10 || planned.Add != objects-len(first.Restored) || planned.Change+planned.Remove > 0 {
			t.Fatalf("after %s, the plan is %+v", describe(first), planned)
		}
		// With its providers alive the engine lost nothing, so the emulator would refuse any name that is made twice.
		f.succeed("apply", "-auto-approve")
		if marks := bytes.Count(server.State(), []byte(`"Hint"`)); marks < 4*3 {
			t.Errorf("the sensitive tags are not marked: %s", server.State())
		}

		f.killWhen(false, 30, 0, "destroy", "-auto-approve")
		second := f.succeed("recover").Repairs[0]
		saved, err := state.Read(bytes.NewReader(server.State()))
		if must(t, err); len(second.Restored) < 5 || len(saved.Instances()) != objects-len(second.Restored) {
			t.Errorf("after %s, the state has %d objects", describe(second), len(saved.Instances()))
		}
	})
}
