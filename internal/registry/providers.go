package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"runtime"
	"strings"
)

// The methods here describe the build of a provider's version that a source has for this platform. The
// text is the same for as long as the build and its signers are, and empty if the source has none.

// ProviderInRegistry asks the provider's own registry.
func (c *Client) ProviderInRegistry(ctx context.Context, address, version string) (string, error) {
	host, name, _ := strings.Cut(address, "/")
	service, err := c.service(ctx, host, "providers.v1")
	if err != nil {
		return "", err
	}
	var build struct {
		Shasum  string
		Signers struct {
			Keys []struct {
				Armor string `json:"ascii_armor"`
			} `json:"gpg_public_keys"`
		} `json:"signing_keys"`
	}
	found, err := c.get(ctx, service.JoinPath(name, version, "download", runtime.GOOS, runtime.GOARCH), host, &build)
	if !found || err != nil {
		return "", err
	}
	return fmt.Sprint(build), nil
}

// ProviderInMirror asks a network mirror.
func (c *Client) ProviderInMirror(ctx context.Context, mirror, address, version string) (string, error) {
	base, err := url.Parse(mirror)
	if err != nil {
		return "", err
	}
	var index struct{ Versions map[string]struct{} }
	if _, err := c.get(ctx, base.JoinPath(address, "index.json"), base.Host, &index); err != nil {
		return "", err
	}
	if _, listed := index.Versions[version]; !listed {
		return "", nil
	}
	var release struct {
		Archives map[string]struct {
			URL    string
			Hashes []string
		}
	}
	page := base.JoinPath(address, version+".json")
	if _, err := c.get(ctx, page, base.Host, &release); err != nil {
		return "", err
	}
	archive, found := release.Archives[runtime.GOOS+"_"+runtime.GOARCH]
	if !found || len(archive.Hashes) > 0 {
		return strings.Join(archive.Hashes, " "), nil
	}
	location, err := page.Parse(archive.URL)
	if err != nil {
		return "", err
	}
	return c.Validator(ctx, location)
}

// Validator gives what a server says of a file's present content, without downloading it.
func (c *Client) Validator(ctx context.Context, file *url.URL) (string, error) {
	response, _, err := c.ask(ctx, http.MethodHead, file, "") //nolint:bodyclose // ask has closed it
	if err != nil {
		return "", err
	}
	validator := response.Header.Get("ETag") + response.Header.Get("Last-Modified")
	if response.StatusCode != http.StatusOK || validator == "" {
		return "", errors.New("the server does not tell whether the file has changed")
	}
	return fmt.Sprint(validator, " ", response.ContentLength), nil
}
