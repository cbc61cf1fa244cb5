package modulecache

import (
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/registry"
)

func TestSourcesAreSpeltAsInitRecordsThem(t *testing.T) {
	const unusual = ""
	for source, want := range map[string]string{
		`.\a\..\b/`:                             "./b",
		"acme/net/aws//sub/../part":             "registry.opentofu.org/acme/net/aws//part",
		"Registry.Terraform.io/acme/net/aws":    "registry.terraform.io/acme/net/aws",
		"github.com/acme/net//part?ref=v1":      "git::https://github.com/acme/net.git//part?ref=v1",
		"git@example.com:a/b.git?ref=x&depth=1": "git::ssh://git@example.com/a/b.git?depth=1&ref=x",
		"https://example.com/a?archive=tar.gz":  "https://example.com/a?archive=tar.gz",
		"github.com/acme/net/part":              unusual,
		"git::file:///a":                        unusual,
		"git::https://example.com/a?sshkey=x":   unusual,
		"git::https://example.com/a//../b":      unusual,
		"git::https://example.com/${var.a}":     unusual,
		"https://example.com/a":                 unusual,
		"https://example.com/a.zip//*":          unusual,
		"https://example.com/a.zip?checksum=1":  unusual,
		"s3::https://example.com/a.zip":         unusual,
		"":                                      unusual,
	} {
		got, usual := spelling(&config.Call{Source: source}, &engine.Engine{Name: engine.OpenTofu, Version: "1.11.5"})
		if usual != (want != unusual) || usual && got != want {
			t.Errorf("%s: got %q, %v", source, got, usual)
		}
	}
}

func TestAnySourceThatIsUsualKeepsItsSpellingAndStaysInItsPackage(t *testing.T) {
	starts := []string{"git::https://h.io/", "https://h.io/", "github.com/", "git@h.io:", "h.io/", ""}
	pieces := []string{"a", "b", "/", "//", "..", ".zip", ".git", "?", "ref=v1", "&", "depth=1", "archive=zip", "*", "@", ":", "%", "#"}
	random, e := rand.New(rand.NewPCG(1, 2)), &engine.Engine{Name: engine.Terraform, Version: "1.15.5"}
	var checked int
	for range 20_000 {
		source := starts[random.IntN(len(starts))]
		for range 1 + random.IntN(6) {
			source += pieces[random.IntN(len(pieces))]
		}
		r, err := parseRemote(source)
		if err != nil {
			continue
		}
		checked++
		first, _ := spelling(&config.Call{Source: source}, e)
		if again, _ := spelling(&config.Call{Source: first}, e); again != first || !filepath.IsLocal("./"+r.subdir) || r.public() == "" {
			t.Fatalf("%q is %q, and then %q", source, first, again)
		}
	}
	if checked < 1000 {
		t.Errorf("only %d sources were usual", checked)
	}
}

func TestChooseRelease(t *testing.T) {
	for _, c := range []struct{ versions, constraint, want string }{
		{"1.9.0 1.10.0 2.0.0-rc1", "", "1.10.0"},
		{"1.0.0 1.4.2 2.0.0", "~> 1.0, != 1.4.3", "1.4.2"},
		{"1.0.0", "2.0.0", ""},
		{"1.0.0 2.0.0-rc1", "2.0.0-rc1", ""},
		{"1.0.0 1.0.0+other", "", ""},
		{"v1.0.0", "", ""},
		{"1.0.0 latest", "", ""},
	} {
		var releases []registry.Release
		for v := range strings.FieldsSeq(c.versions) {
			releases = append(releases, registry.Release{Version: v})
		}
		if got, err := chooseRelease(releases, c.constraint); got != c.want || (err == nil) != (c.want != "") {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}
