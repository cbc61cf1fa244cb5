//go:build servers

package main

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/testkit/browsertest"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

func TestPage(t *testing.T) {
	t.Parallel()
	dir := testenv.Dir(t, gated)
	p := startService(t, testenv.Terraform, dir, "")
	b := browsertest.Start(t)

	b.Visit(p.url)
	b.Await("#notice", "#TOKEN")
	b.Visit(p.link)
	testenv.Eventually(t, "the token to be taken", func() bool { return b.Eval(`sessionStorage.token + location.hash`) == p.token })

	b.Click("#start")
	b.Await("#status", "waiting for approval")
	b.Click("#cancel")
	b.Await("#status", "cancelled")

	b.Click("#start")
	b.Await("#status", "waiting for approval")
	b.Await("#plan", markup)
	b.Click("#approve")
	b.Await("#progress", "create: start") // while the gate holds the apply
	b.Await("#progress", markup)
	testenv.Write(t, dir, "go", "")
	b.Await("#status", "succeeded")
	b.Await("#progress", "create: complete")
	b.Await("#outputs", markup)
	if got := b.Eval(`document.title + " " + document.querySelectorAll("img, b").length`); got != "tfrun 0" {
		t.Errorf("markup was interpreted: title and count of elements are %q", got)
	}
	if text := b.Eval(`document.body.innerText`); strings.Contains(text, "hunter2") {
		t.Errorf("the page shows a secret:\n%s", text)
	}
}

func TestEachRunKeepsItsAddress(t *testing.T) {
	t.Parallel()
	const mistyped = `
resource "terraform_data" "db" { count = tonumber(file("count")) }
check "size" {
  assert {
    condition     = length(terraform_data.db) > 1
    error_message = "There is no spare."
  }
}`
	dir := testenv.Dir(t, mistyped)
	testenv.Write(t, dir, "count", "1")
	testenv.OpenTofu.Run(t, dir, testenv.Env(t), "apply", "-auto-approve")
	p := startService(t, testenv.OpenTofu, dir, "")
	b := browsertest.Start(t)
	b.Visit(p.url + "#пароль")
	b.Await("#notice", "That token is wrong.")
	b.Visit(p.link)
	b.Await("#status", "no runs yet")

	testenv.Write(t, dir, "count", "2")
	b.Eval(`document.querySelector("#start").focus()`)
	b.PressEnter()
	b.Await("#status", "waiting for approval")
	b.PressEnter()
	b.Await("#decision", "1 to add")
	b.Await("#digest", "+ create terraform_data.db[1]")
	first := b.Eval(`location.href`)

	// Somebody else plans to delete everything.
	testenv.Write(t, dir, "count", "0")
	second := strings.TrimPrefix(p.start(), "/runs/")
	b.Await("#others", second+", waiting for approval")
	b.Eval(`(document.body.innerText = "", location.reload())`)
	b.Await("#decision", "1 to add")
	b.Await("#runs", ", running ("+second+")")
	if runs := p.runs(); len(runs) != 2 || b.Eval(`location.href`) != first {
		t.Errorf("there are the runs %v, and the page is at %s", runs, b.Eval(`location.href`))
	}

	b.Visit(p.url + "?run=" + second)
	b.Await("#decision .error", "Destroys terraform_data.db[0]")
	b.Await("#problems .warning", "There is no spare.")
	b.RequireContrast()
	b.RequireToFitAPhone()
	b.Screenshot()
	b.Visit(p.url + "?run=absent")
	b.Await("#notice", "There is no such run.")
	if b.Eval(`document.querySelector("#approve").disabled`) != "true" {
		t.Error("a run that does not exist can be approved")
	}
}

// twelve replaces one resource, and then creates 12 of which the second waits for the file "go".
const twelve = `
resource "terraform_data" "swapped" {
  triggers_replace = file("release")
  lifecycle { create_before_destroy = true }
}
resource "terraform_data" "quick" {}
resource "terraform_data" "slow" {
  input = terraform_data.quick.id
  provisioner "local-exec" { command = "for i in $(seq 1200); do [ -e go ] && break; sleep 0.05; done" }
}
resource "terraform_data" "later" {
  count = 10
  input = terraform_data.slow.id
}
`

func TestPageThroughALongApplyAndARestart(t *testing.T) {
	t.Parallel()
	dir := testenv.Dir(t, twelve)
	testenv.Write(t, dir, "release", "1")
	testenv.OpenTofu.Run(t, dir, testenv.Env(t), "apply", "-auto-approve", "-target=terraform_data.swapped")
	testenv.Write(t, dir, "release", "2")
	p := startService(t, testenv.OpenTofu, dir, "")
	b := browsertest.Start(t)
	b.Visit(p.link)
	b.Await("#status", "no runs yet")

	b.DoubleClick("#start")
	b.Await("#status", "waiting for approval")
	b.DoubleClick("#approve")
	b.Await("#totals", "3 of 14 done, 1 running")
	b.Await("#progress", "terraform_data.swapped\tcreate: complete\nterraform_data.swapped\tdelete: complete")
	b.Await("#progress", "terraform_data.later[9]\tcreate: waiting")
	if notice, runs := b.Eval(`document.querySelector("#notice").innerText`), p.runs(); notice != "" || len(runs) != 1 {
		t.Errorf("the double clicks gave the notice %q, and the runs %v", notice, runs)
	}

	b.Click("#start")
	b.Await("#status", "failed") // the apply has the lock
	b.Await("#others", "running apply: 3 of 14 done")
	b.Click("#others button")
	b.Await("#totals", "3 of 14 done")
	b.DoubleClick("#cancel")
	b.Await("#status", "cancelled")
	b.Await("#totals", "3 of 14 done, 1 failed, 10 never started")
	b.Await("#progress", "terraform_data.later[9]\tcreate: never started")
	b.Await("#progress .error", "terraform_data.slow\tcreate: failed")
	b.RequireToFitAPhone()
	b.Screenshot()

	// The same port and a new token, with the page left open.
	p.kill()
	b.Await("#notice", "does not answer")
	address, err := url.Parse(p.url)
	must(t, err)
	p = startService(t, testenv.OpenTofu, dir, "", "-port", address.Port())
	p.open(http.StatusOK, "GET", "/runs")
	b.Await("#login", "Token")
	b.Eval(`document.querySelector("#token").value = "` + p.token + `"`)
	b.Click("#login button")
	testenv.Eventually(t, "the form to go", func() bool { return b.Eval(`document.querySelector("#login").hidden`) == "true" })
	b.Await("#totals", "10 never started")
}
