// Command release builds the archives of a release, and their checksums.
//
//	go run ./tools/release -version=v1.2.3
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/mod/semver"
)

func main() {
	log.SetFlags(0)
	version := flag.String("version", "", "the release, such as v1.2.3")
	out := flag.String("out", "dist", "where to put the archives")
	targets := flag.String("targets", "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64", "systems to build for")
	flag.Parse()
	if !semver.IsValid(*version) {
		log.Fatal("give -version, such as -version=v1.2.3")
	}
	if err := release(*version, *out, strings.Split(*targets, ",")); err != nil {
		log.Fatal(err)
	}
}

func release(version, out string, targets []string) error {
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	var sums []byte
	for _, target := range targets {
		goos, goarch, _ := strings.Cut(target, "/")
		name := fmt.Sprintf("tfrun_%s_%s_%s.tar.gz", strings.TrimPrefix(version, "v"), goos, goarch)
		if goos == "windows" {
			name = strings.TrimSuffix(name, ".tar.gz") + ".zip"
		}
		archive, err := build(version, goos, goarch)
		if err == nil {
			err = os.WriteFile(filepath.Join(out, name), archive, 0o644)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive), name)
		fmt.Println(filepath.Join(out, name))
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums, 0o644)
}

// build returns an archive of the program, its licence and its manual.
func build(version, goos, goarch string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "tfrun-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	cmd := exec.Command("go", "build", "-trimpath", "-o", dir,
		"-ldflags=-s -w -X github.com/tfrun-sdk/tfrun/internal/sys/buildinfo.release="+version, "./cmd/tfrun")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch)
	cmd.Stderr = os.Stderr
	err = errors.Join(cmd.Run(), os.CopyFS(filepath.Join(dir, "docs"), os.DirFS("docs")))
	for _, name := range []string{"LICENSE", "README.md"} {
		text, readErr := os.ReadFile(name)
		err = errors.Join(err, readErr, os.WriteFile(filepath.Join(dir, name), text, 0o644))
	}
	if err != nil {
		return nil, err
	}

	var archive bytes.Buffer
	if goos == "windows" {
		files := zip.NewWriter(&archive)
		err = errors.Join(files.AddFS(os.DirFS(dir)), files.Close())
	} else {
		compressed := gzip.NewWriter(&archive)
		files := tar.NewWriter(compressed)
		err = errors.Join(files.AddFS(os.DirFS(dir)), files.Close(), compressed.Close())
	}
	return archive.Bytes(), err
}
