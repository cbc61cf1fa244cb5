// Package mirrortest is a loopback mirror of both engines' releases, signed with
// a key of its own.
package mirrortest

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// Fault is something wrong with every release of a mirror.
type Fault int

// The faults.
const (
	Sound Fault = iota
	// BadChecksum serves a working archive other than the one whose checksum was signed.
	BadChecksum
	// BadSignature signs the right checksums with another key.
	BadSignature
)

// Mirror is a running mirror.
type Mirror struct {
	URL string
	// PublicKey is armoured.
	PublicKey string

	mu       sync.Mutex
	requests []string
}

// Requests lists the paths that have been asked for.
func (m *Mirror) Requests() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// New serves the engine under its own version, and under each of the others.
// Every release's binary is a script that starts that engine.
func New(t testing.TB, e testenv.Engine, fault Fault, others ...string) *Mirror {
	t.Helper()
	must := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	newKey := func() *openpgp.Entity {
		key, err := openpgp.NewEntity("mirror", "", "mirror@example.test", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
		must(err)
		return key
	}
	signer := newKey()
	var public bytes.Buffer
	armoured, err := armor.Encode(&public, openpgp.PublicKeyType, nil)
	must(err)
	must(signer.Serialize(armoured), armoured.Close())
	if fault == BadSignature {
		signer = newKey()
	}

	site := fstest.MapFS{}
	terraformIndex, tofuIndex := map[string]any{}, []any{}
	script := fmt.Sprintf("#!/bin/sh\nexec '%s' \"$@\"\n", e.Path(t))
	for _, version := range append(others, e.Version) {
		dir, pack, archiveExt, signatureExt := "terraform/"+version+"/", zipped, ".zip", ".sig"
		if e.Name == "tofu" {
			dir, pack, archiveExt, signatureExt = "v"+version+"/", tarred, ".tar.gz", ".gpgsig"
		}
		archiveName := fmt.Sprintf("%s_%s_%s_%s%s", e.Name, version, runtime.GOOS, runtime.GOARCH, archiveExt)
		sumsName := fmt.Sprintf("%s_%s_SHA256SUMS", e.Name, version)
		archive, err := pack(e.Name, script)
		sums := fmt.Appendf(nil, "%x  %s\n", sha256.Sum256(archive), archiveName)
		var signature bytes.Buffer
		must(err, openpgp.DetachSign(&signature, signer, bytes.NewReader(sums), nil))
		if fault == BadChecksum {
			archive, err = pack(e.Name, script+"# changed\n")
			must(err)
		}
		site[dir+archiveName] = &fstest.MapFile{Data: archive}
		site[dir+sumsName] = &fstest.MapFile{Data: sums}
		site[dir+sumsName+signatureExt] = &fstest.MapFile{Data: signature.Bytes()}

		tofuIndex = append(tofuIndex, map[string]any{"id": version, "files": []string{archiveName, sumsName, sumsName + signatureExt}})
		terraformIndex[version] = map[string]any{
			"name": e.Name, "version": version, "shasums": sumsName, "shasums_signature": sumsName + signatureExt,
			"builds": []any{map[string]string{"os": runtime.GOOS, "arch": runtime.GOARCH, "filename": archiveName, "url": "/" + dir + archiveName}},
		}
	}
	indexName, versions := "terraform/index.json", any(terraformIndex)
	if e.Name == "tofu" {
		indexName, versions = "api.json", tofuIndex
	}
	index, err := json.Marshal(map[string]any{"versions": versions})
	must(err)
	site[indexName] = &fstest.MapFile{Data: index}

	m := &Mirror{PublicKey: public.String()}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.mu.Lock()
		m.requests = append(m.requests, r.URL.Path)
		m.mu.Unlock()
		// Like an object store, it does not tidy a path.
		if site[r.URL.Path[1:]] == nil {
			http.NotFound(w, r)
			return
		}
		http.ServeFileFS(w, r, site, r.URL.Path)
	}))
	t.Cleanup(server.Close)
	m.URL = server.URL
	return m
}

func zipped(name, content string) ([]byte, error) {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	err := errors.Join(w.AddFS(fstest.MapFS{name: {Data: []byte(content), Mode: 0o755}}), w.Close())
	return archive.Bytes(), err
}

func tarred(name, content string) ([]byte, error) {
	var archive bytes.Buffer
	compressor := gzip.NewWriter(&archive)
	w := tar.NewWriter(compressor)
	err := errors.Join(w.AddFS(fstest.MapFS{name: {Data: []byte(content), Mode: 0o755}}), w.Close(), compressor.Close())
	return archive.Bytes(), err
}
