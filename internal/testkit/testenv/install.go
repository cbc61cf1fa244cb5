package testenv

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

const platform = runtime.GOOS + "_" + runtime.GOARCH

// pin is a program at the version that the tests expect.
type pin struct{ name, version string }

var (
	// moreProviders are installed with the servers.
	moreProviders = []pin{{"google", "7.33.0"}, {"azurerm", "4.74.0"}, {"kubernetes", "3.1.0"}}

	providers = []pin{
		{"random", "3.9.0"}, {"local", "2.9.0"}, {"null", "3.3.0"}, {"tls", "4.3.0"}, {"time", "0.14.0"}, {"aws", "6.46.0"},
	}
	servers = []pin{{"postgresql", "17"}, {"bubblewrap", "0.11.1"}, {"seaweedfs", "4.18"}, {"temporalio-cli", "1.7.0"}, {"terragrunt", "1.0.6"}, {"golangci-lint", "2.12.2"}, emulator}
)

// CacheDir is where the pinned programs live: TFRUN_TEST_CACHE, or a folder in
// the user's cache. It is outside the checkout.
func CacheDir() string {
	if dir := os.Getenv("TFRUN_TEST_CACHE"); dir != "" {
		return dir
	}
	dir, _ := os.UserCacheDir()
	return filepath.Join(dir, "tfrun-test")
}

func (p pin) prefix() string { return filepath.Join(CacheDir(), p.name+"-"+p.version) }

// Install puts the engines and the pinned providers into the cache, unless they
// are there. With extras it adds the servers, Terragrunt and the linter, which
// come only from conda-forge.
func Install(ctx context.Context, engines []Engine, extras bool, log io.Writer) error {
	if err := os.MkdirAll(CacheDir(), 0o755); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(CacheDir(), "install.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()

	for _, e := range engines {
		if err := e.pin().install(ctx, "bin", log); err != nil {
			return err
		}
	}
	wanted := providers
	if extras {
		wanted = slices.Concat(providers, moreProviders)
	}
	for _, p := range wanted {
		pkg := pin{"terraform-provider-" + p.name, p.version}
		inside := filepath.Join("hashicorp", p.name, p.version, platform)
		unpacked := filepath.Join("plugins", "registry.terraform.io", inside)
		if err := pkg.install(ctx, unpacked, log); err != nil {
			return err
		}
		for _, registry := range []string{"registry.terraform.io", "registry.opentofu.org"} {
			if err := linkFiles(filepath.Join(pkg.prefix(), unpacked), filepath.Join(Mirror(), registry, inside)); err != nil {
				return err
			}
		}
	}
	for _, p := range servers {
		if !extras {
			break
		}
		if err := p.install(ctx, "", log); err != nil {
			return err
		}
	}
	return nil
}

// install fetches one package. A maker's release is unpacked into the subfolder
// where conda-forge's package has the program; "" means that there is none.
func (p pin) install(ctx context.Context, subfolder string, log io.Writer) error {
	done := filepath.Join(p.prefix(), ".installed")
	if _, err := os.Stat(done); err == nil {
		return nil
	}
	fmt.Fprintf(log, "installing %s %s into %s\n", p.name, p.version, CacheDir())
	if err := os.RemoveAll(p.prefix()); err != nil {
		return err
	}
	micromamba, err := exec.LookPath("micromamba")
	switch {
	case err == nil:
		args := []string{"create", "-q", "-y", "-p", p.prefix(), "--override-channels", "-c", "conda-forge", p.name + "=" + p.version}
		if subfolder != "" {
			args = append(args, "--no-deps")
		}
		if p == emulator {
			args = append(args, emulatorPackages...)
		}
		cmd := exec.CommandContext(ctx, micromamba, args...)
		cmd.Stdout, cmd.Stderr = log, log
		err = cmd.Run()
	case subfolder != "":
		err = p.download(ctx, p.releaseURL(), filepath.Join(p.prefix(), subfolder))
	}
	if err != nil {
		return fmt.Errorf("installing %s %s: %w", p.name, p.version, err)
	}
	return os.WriteFile(done, nil, 0o644)
}

// releaseURL is the start of the addresses of the maker's files for a release.
func (p pin) releaseURL() string {
	if p.name == "opentofu" {
		return fmt.Sprintf("https://github.com/opentofu/opentofu/releases/download/v%s/tofu_%[1]s_", p.version)
	}
	return fmt.Sprintf("https://releases.hashicorp.com/%s/%s/%[1]s_%[2]s_", p.name, p.version)
}

func (p pin) download(ctx context.Context, base, dir string) error {
	sums, err := get(ctx, base+"SHA256SUMS")
	if err != nil {
		return err
	}
	archive, err := get(ctx, base+platform+".zip")
	if err != nil {
		return err
	}
	name := base[strings.LastIndex(base, "/")+1:] + platform + ".zip"
	if !bytes.Contains(sums, fmt.Appendf(nil, "%x  %s", sha256.Sum256(archive), name)) {
		return fmt.Errorf("%s does not match its published checksum", name)
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return err
	}
	return os.CopyFS(dir, files)
}

func get(ctx context.Context, url string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", url, resp.Status)
	}
	return io.ReadAll(resp.Body)
}

func linkFiles(from, to string) error {
	names, err := fs.Glob(os.DirFS(from), "terraform-provider-*")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(to, 0o755); err != nil {
		return err
	}
	for _, name := range names {
		if err := os.Link(filepath.Join(from, name), filepath.Join(to, name)); err != nil && !os.IsExist(err) {
			return err
		}
	}
	return nil
}
