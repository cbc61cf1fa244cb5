//go:build servers && unix

package plugin_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/plugin"
)

// secondCheckout returns a folder that a broker has initialised from what it learned in another, and that other.
func secondCheckout(t *testing.T, e testenv.Engine, mainTF string, env ...string) (second, first fixture) {
	broker := &plugin.Broker{CacheDir: t.TempDir(), Helper: helper}
	first = newFixture(t, e, mainTF)
	first.Env = append(first.Env, env...)
	first.Broker = broker
	_, err := command.Init{Host: first.Host}.Run(t.Context())
	must(t, err)

	second = first
	second.Dir = testenv.Dir(t, mainTF)
	testenv.Write(t, second.Dir, ".terraform.lock.hcl", written(first.Dir, ".terraform.lock.hcl"))
	watched := &spy{ProviderSource: broker}
	second.Broker = watched
	_, err = command.Init{Host: second.Host}.Run(t.Context())
	must(t, err)
	equal(t, "brokered steps", watched.steps, []string{"init"})
	equal(t, "the lock file", written(second.Dir, ".terraform.lock.hcl"), written(first.Dir, ".terraform.lock.hcl"))
	return second, first
}

func TestDifferentialOnOtherProviders(t *testing.T) {
	t.Parallel()
	// Whatever a provider tries to reach, it reaches only this.
	refuser := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	t.Cleanup(refuser.Close)
	offline := []string{"HTTPS_PROXY=" + refuser.URL, "HTTP_PROXY=" + refuser.URL, "GCE_METADATA_HOST=" + refuser.Listener.Addr().String()}

	for name, c := range map[string]struct {
		mainTF string
		adds   int
		// invalid is a resource that the provider refuses.
		invalid string
	}{
		"google": {`
provider "google" {
  project      = "offline"
  region       = "europe-west1"
  access_token = "offline"
  default_labels = { team = "a" }
}
resource "google_compute_network" "main" { name = "main" }
resource "google_pubsub_topic" "events" { name = "events-${google_compute_network.main.name}" }`,
			2, `resource "google_compute_network" "bad" { name = "Not A Name" }`},
		"kubernetes": {fmt.Sprintf(`
provider "kubernetes" { host = %q }
resource "kubernetes_namespace_v1" "team" {
  metadata { name = "team" }
}
resource "kubernetes_config_map_v1" "settings" {
  metadata { name = kubernetes_namespace_v1.team.metadata[0].name }
  data = { size = "3" }
}`, refuser.URL), 2, "resource \"kubernetes_namespace_v1\" \"bad\" {\n metadata { name = \"Not A Name\" }\n}"},
		// It cannot be configured without its cloud, which leaves its functions and its validation.
		"azurerm": {`
terraform {
  required_providers {
    azurerm = { source = "hashicorp/azurerm" }
  }
}
resource "terraform_data" "id" {
  input = provider::azurerm::normalise_resource_id("/Subscriptions/00000000-0000-0000-0000-000000000000/ResourceGroups/a")
}`, 1, "provider \"azurerm\" {\n features {}\n}\nresource \"azurerm_resource_group\" \"bad\" {\n name = \"not a name!\"\n location = \"westeurope\"\n}"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
				second, first := secondCheckout(t, e, c.mainTF, offline...)
				plain := second
				plain.Broker = nil
				want, err := command.Plan{Host: plain.Host}.Run(t.Context())
				must(t, err)
				equal(t, "resources to add", want.Planned.Add, c.adds)
				for _, f := range []fixture{first, second} {
					got, err := command.Plan{Host: f.Host}.Run(t.Context())
					must(t, err)
					equal(t, "plan", document(t, got), document(t, want))
				}

				testenv.Write(t, second.Dir, "invalid.tf", c.invalid)
				want, err = command.Validate{Host: plain.Host}.Run(t.Context())
				if err == nil {
					t.Error("the invalid resource was accepted")
				}
				got, _ := command.Validate{Host: second.Host}.Run(t.Context())
				equal(t, "diagnostics", fmt.Sprint(got.Diagnostics), fmt.Sprint(want.Diagnostics))
				equal(t, "skips", second.events.skips(), []string(nil))
			})
		})
	}
}

func TestDifferentialOfAWholeJobOnAWS(t *testing.T) {
	t.Parallel()
	mainTF := written(testenv.Case(t, "aws-service"), "main.tf")
	emulator, err := url.Parse(strings.TrimPrefix(testenv.AWS(t), "AWS_ENDPOINT_URL="))
	must(t, err)
	testenv.Each(t, testenv.FullOr(testenv.Both, testenv.OpenTofu), func(t *testing.T, e testenv.Engine) {
		var logRequests, otherRequests atomic.Int64
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if scope := r.Header.Get("Authorization"); strings.Contains(scope, "/logs/") {
				logRequests.Add(1)
			} else if !strings.Contains(scope, "/sts/") && !strings.Contains(scope, "/iam/") {
				otherRequests.Add(1)
			}
			httputil.NewSingleHostReverseProxy(emulator).ServeHTTP(w, r)
		}))
		t.Cleanup(proxy.Close)
		f, _ := secondCheckout(t, e, mainTF, "AWS_ENDPOINT_URL="+proxy.URL, "TF_VAR_team="+e.Name, "TF_VAR_services=2")
		created, err := f.apply(t.Context())
		must(t, err)
		equal(t, "created", len(created.Completed), 8)

		f.Env = append(f.Env, "TF_VAR_first_retention=14")
		logRequests.Store(0)
		otherRequests.Store(0)
		minimal := arguments.Operation{MinimalRefresh: true}
		got, err := command.Plan{Host: f.Host, Args: arguments.Plan{Out: "saved", Operation: minimal}}.Run(t.Context())
		must(t, err)
		equal(t, "unchecked", got.Unchecked, 7)
		equal(t, "the log group was read, and nothing else", logRequests.Load() > 0 && otherRequests.Load() == 0, true)
		plain := f
		plain.Broker = nil
		want, err := command.Plan{Host: plain.Host}.Run(t.Context())
		must(t, err)
		equal(t, "changes", changesOf(got.Plan), changesOf(want.Plan))

		_, err = command.Apply{Host: f.Host, Args: arguments.Apply{PlanFile: "saved"}}.Run(t.Context())
		must(t, err)
		e.Run(t, f.Dir, f.Env, "plan", "-detailed-exitcode")
		destroyed, err := command.Destroy{Host: f.Host, Args: arguments.Apply{AutoApprove: true}}.Run(t.Context())
		must(t, err)
		equal(t, "destroyed", len(destroyed.Completed), 8)
		equal(t, "skips", f.events.skips(), []string(nil))
	})
}
