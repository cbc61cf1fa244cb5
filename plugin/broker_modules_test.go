//go:build unix

package plugin_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/moduletest"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/plugin"
)

// moduleUser is a machine with one cache, and a server that has the module "private/net".
type moduleUser struct {
	*testing.T
	server *moduletest.Server
	broker *plugin.Broker
}

func newModuleUser(t *testing.T, module fstest.MapFS) moduleUser {
	t.Parallel()
	u := moduleUser{t, moduletest.New(t), &plugin.Broker{CacheDir: t.TempDir()}}
	module["main.tf"] = &fstest.MapFile{Data: []byte(`output "text" { value = "right" }`)}
	for _, repository := range []string{"private/net", "private/other"} {
		if err := u.server.Publish(repository, "v1.0.0", module); err != nil {
			t.Fatal(err)
		}
	}
	return u
}

// host has a new folder that calls the module, with the password in its source.
func (u moduleUser) host(name string) command.Host {
	source := fmt.Sprintf("git::https://user:%s@%s/git/private/%s.git?ref=v1.0.0", moduletest.Token, u.server.Host, name)
	dir := testenv.Dir(u, fmt.Sprintf("module \"m\" { source = %q }\noutput \"text\" { value = module.m.text }\n", source))
	return command.Host{Dir: dir, Env: testenv.Env(u, u.server.Env...), Engine: testenv.OpenTofu.Path(u), Broker: u.broker}
}

func (u moduleUser) apply(host command.Host) {
	result, err := command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true}}.Run(u.Context())
	var text string
	if err := cmp.Or(err, result.Outputs["text"].Value.Decode(&text)); err != nil || text != "right" {
		u.Errorf("got %q, %v", text, err)
	}
}

func (u moduleUser) wantDownloads(want int64) {
	u.Helper()
	if got := u.server.Downloads.Load(); got != want {
		u.Errorf("there were %d downloads, want %d", got, want)
	}
}

func TestOverlappingRunsDownloadAModuleOnceAndCacheNoPassword(t *testing.T) {
	u := newModuleUser(t, fstest.MapFS{})
	var runs sync.WaitGroup
	for range 4 {
		host := u.host("net")
		runs.Go(func() { u.apply(host) })
	}
	runs.Wait()
	u.wantDownloads(1)
	err := filepath.WalkDir(u.broker.CacheDir, func(path string, _ fs.DirEntry, err error) error {
		if text, _ := os.ReadFile(path); bytes.Contains(text, []byte(moduletest.Token)) {
			t.Errorf("%s has the password", path)
		}
		return err
	})
	if cached := u.broker.Cached(nil); err != nil || cached[0].Kind != "module" || !strings.HasSuffix(cached[0].Name, "/net.git v1.0.0") {
		t.Errorf("got %+v, %v", cached, err)
	}
}

func TestADamagedModuleIsDownloadedAgain(t *testing.T) {
	u := newModuleUser(t, fstest.MapFS{})
	u.apply(u.host("net"))
	kept, _ := filepath.Glob(filepath.Join(u.broker.CacheDir, "modules-v1", "*", "content"))
	testenv.Write(t, kept[0], "main.tf", `output "text" { value = "wrong" }`)
	u.apply(u.host("net"))
	u.apply(u.host("net"))
	u.wantDownloads(2)
}

func TestAModuleWithFilesFromElsewhereIsNotKept(t *testing.T) {
	u := newModuleUser(t, fstest.MapFS{".gitattributes": {Data: []byte("*.bin filter=lfs\n")}})
	u.apply(u.host("net"))
	u.apply(u.host("net"))
	u.wantDownloads(2)
	if left := u.broker.Prune(nil, 0); left != nil {
		t.Errorf("the cache had %+v", left)
	}
}

func TestAnUnusedModuleGoesOnceTheLimitIsPassed(t *testing.T) {
	u := newModuleUser(t, fstest.MapFS{})
	u.apply(u.host("net"))
	kept, _ := filepath.Glob(filepath.Join(u.broker.CacheDir, "modules-v1", "*"))
	if err := os.Chtimes(kept[0], time.Time{}, time.Now().Add(-25*time.Hour)); err != nil {
		t.Fatal(err)
	}
	host := u.host("other")
	host.Env = append(host.Env, "TFRUN_CACHE_LIMIT=1kB")
	u.apply(host)
	if left := u.broker.Prune(nil, 0); len(left) != 1 || !strings.Contains(left[0].Name, "other") {
		t.Errorf("the cache had %+v", left)
	}
	host.Env = append(host.Env, "TFRUN_CACHE_LIMIT=large")
	if _, err := (command.Init{Host: host}).Run(t.Context()); diags.KindOf(err) != diags.KindInvalidArguments {
		t.Errorf("a limit that is no size: %v", err)
	}
}

func TestASlowDownloadIsToldInAShortCommandToo(t *testing.T) {
	t.Parallel()
	server, err := moduletest.Start(t.TempDir(), 600*time.Millisecond)
	t.Cleanup(server.Close)
	must(t, errors.Join(err, server.Publish("private/net", "v1.0.0", fstest.MapFS{"main.tf": {Data: []byte(`output "text" { value = 1 }`)}})))
	host := moduleUser{t, server, &plugin.Broker{CacheDir: t.TempDir()}}.host("net")
	var told atomic.Bool
	host.Progress = func(message string) {
		if strings.HasPrefix(message, "Downloading https://"+server.Host) {
			told.Store(true)
		}
	}
	_, err = command.Validate{Host: host}.Run(t.Context())
	must(t, err)
	equal(t, "told", told.Load(), true)
}
