package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hc-install/product"
	"github.com/hashicorp/hc-install/releases"
	"github.com/opentofu/tofudl"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/progress"
)

const downloadTimeout = 15 * time.Minute

// Download says where engines come from. Empty fields mean their makers' sites and keys.
type Download struct {
	Mirror    string
	PublicKey string
	Notify    func(message string)
}

// DownloadDir has a folder for each engine that has been downloaded.
func DownloadDir(env environ.Env) string { return filepath.Join(CacheDir(env), "engines-v1") }

// downloaded lists the earlier downloads of an engine, newest version first.
func (req Request) downloaded(name string) (paths []string) {
	if req.Download == nil || CacheDir(req.Env) == "" {
		return nil
	}
	dirs, _ := fs.Glob(os.DirFS(DownloadDir(req.Env)), name+"-*")
	var versions version.Collection
	for _, dir := range dirs {
		if v, err := version.NewVersion(strings.TrimPrefix(dir, name+"-")); err == nil {
			versions = append(versions, v)
		}
	}
	slices.SortFunc(versions, func(a, b *version.Version) int { return b.Compare(a) })
	for _, v := range versions {
		paths = append(paths, filepath.Join(DownloadDir(req.Env), name+"-"+v.Original(), BinaryName(name)))
	}
	return paths
}

// download fetches the newest release that meets the constraints, and checks its
// checksum and the signature on that.
func (req Request) download(ctx context.Context, name string, constraints []string) (string, error) {
	if CacheDir(req.Env) == "" {
		return "", errors.New("there is no cache folder; set TFRUN_CACHE_DIR")
	}
	if err := os.MkdirAll(DownloadDir(req.Env), 0o700); err != nil {
		return "", err
	}
	staging, err := os.MkdirTemp(DownloadDir(req.Env), ".partial-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(staging)
	if req.Download.Notify != nil {
		req.Download.Notify(fmt.Sprintf("Downloading %s into %s", Title(name), DownloadDir(req.Env)))
	}
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()

	fetch := req.Download.terraform
	if name == OpenTofu {
		fetch = req.Download.openTofu
	}
	wanted := append(constraints, ">= "+oldestTerraform)
	pin := req.Pins[name]
	suits := func(release *version.Version) bool {
		// Only a pin chooses a prerelease.
		return parseConstraints(wanted).Check(release.Core()) && pin.fits(release.String()) && (release.Prerelease() == "" || pin.Pattern != nil)
	}
	if err := fetch(ctx, suits, staging); errors.Is(err, errNoRelease) {
		return "", fmt.Errorf("no release meets %q", strings.Join(wanted, ", "))
	} else if err != nil {
		return "", err
	}
	e, err := (&Engine{Path: filepath.Join(staging, BinaryName(name))}).probe(ctx, Call{Dir: staging, Env: req.Env})
	if err != nil {
		return "", err
	}
	// The index of releases is not signed, so it can pass one release off as another.
	if e.Name != name || !e.Meets(wanted) || !pin.fits(e.Version) {
		return "", fmt.Errorf("the release holds %s, which is not what was asked for", e)
	}
	dir := filepath.Join(DownloadDir(req.Env), name+"-"+e.Version)
	// The rename fails when another process got there first, which is as good.
	if err := os.Rename(staging, dir); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return filepath.Join(dir, BinaryName(name)), nil
}

var errNoRelease = errors.New("no release suits")

func (d *Download) terraform(ctx context.Context, suits func(*version.Version) bool, dir string) error {
	mirror := strings.TrimRight(d.Mirror, "/")
	listed, err := (&releases.Versions{Product: product.Terraform, ApiBaseURL: mirror, HTTPClient: &http.Client{}}).List(ctx)
	if err != nil {
		return err
	}
	var newest *version.Version
	for _, source := range listed {
		if release := source.(*releases.ExactVersion).Version; suits(release) && (newest == nil || release.GreaterThan(newest)) {
			newest = release
		}
	}
	if newest == nil {
		return errNoRelease
	}
	_, err = (&releases.LatestVersion{
		Product:            product.Terraform,
		Constraints:        parseConstraints([]string{"= " + newest.String()}),
		IncludePrereleases: true,
		InstallDir:         dir,
		Timeout:            downloadTimeout,
		ApiBaseURL:         mirror,
		ArmoredPublicKey:   d.PublicKey,
		HTTPClient:         progress.Client(ctx, "Downloading "+Title(Terraform)),
	}).Install(ctx)
	// hc-install unpacks nothing from a bad archive, but loses that error and fails on the missing binary.
	if missing, ok := errors.AsType[*fs.PathError](err); ok && missing.Op == "chmod" && errors.Is(err, fs.ErrNotExist) {
		return errors.New("the archive is incomplete, or does not match its signed checksum")
	}
	return err
}

func (d *Download) openTofu(ctx context.Context, suits func(*version.Version) bool, dir string) error {
	options := []tofudl.ConfigOpt{tofudl.ConfigHTTPClient(progress.Client(ctx, "Downloading "+Title(OpenTofu)))}
	if mirror := strings.TrimRight(d.Mirror, "/"); mirror != "" {
		options = append(options,
			tofudl.ConfigAPIURL(mirror+"/api.json"),
			tofudl.ConfigDownloadMirrorURLTemplate(mirror+"/v{{ .Version }}/{{ .Artifact }}"))
	}
	if d.PublicKey != "" {
		options = append(options, tofudl.ConfigGPGKey(d.PublicKey))
	}
	downloader, err := tofudl.New(options...)
	if err != nil {
		return err
	}
	newestFirst, err := downloader.ListVersions(ctx)
	if err != nil {
		return err
	}
	for _, release := range newestFirst {
		if v, err := version.NewVersion(string(release.ID)); err != nil || !suits(v) {
			continue
		}
		binary, err := downloader.DownloadVersion(ctx, release, tofudl.PlatformAuto, tofudl.ArchitectureAuto)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, BinaryName(OpenTofu)), binary, 0o755)
	}
	return errNoRelease
}
