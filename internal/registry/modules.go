package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/bgentry/go-netrc/netrc"
	svchost "github.com/hashicorp/terraform-svchost"
)

// Module is a module's address in a registry.
type Module struct {
	// Name is such as "acme/network/aws".
	Host, Name string
}

// Release is one version of a module.
type Release struct {
	Version string
	// Deprecation is set if the engine may warn of the release.
	Deprecation any
}

func (c *Client) moduleService(ctx context.Context, m Module) (*url.URL, error) {
	if host, _ := svchost.ForComparison(m.Host); c.hasHelper && c.tokens[host] == "" {
		return nil, errors.New("only the engine can ask its credentials helper")
	}
	return c.service(ctx, m.Host, "modules.v1")
}

// Releases lists the versions of a module.
func (c *Client) Releases(ctx context.Context, m Module) ([]Release, error) {
	service, err := c.moduleService(ctx, m)
	if err != nil {
		return nil, err
	}
	var answer struct {
		Modules []struct{ Versions []Release }
	}
	_, err = c.get(ctx, service.JoinPath(m.Name, "versions"), m.Host, &answer)
	if err != nil || len(answer.Modules) == 0 {
		return nil, err
	}
	return answer.Modules[0].Versions, nil
}

// Location gives the source address of a module's version. Only OpenTofu reads one from the answer's body.
func (c *Client) Location(ctx context.Context, m Module, version string, openTofu bool) (string, error) {
	service, err := c.moduleService(ctx, m)
	if err != nil {
		return "", err
	}
	page := service.JoinPath(m.Name, version, "download")
	response, body, err := c.ask(ctx, http.MethodGet, page, m.Host) //nolint:bodyclose // ask has closed it
	if err != nil {
		return "", err
	}
	var answer struct {
		Location        string
		WithCredentials *bool `json:"use_registry_credentials"`
	}
	if openTofu && response.StatusCode == http.StatusOK {
		err = json.Unmarshal(body, &answer)
	}
	location := cmp.Or(answer.Location, response.Header.Get("X-Terraform-Get"))
	switch {
	case err != nil || answer.WithCredentials != nil || response.StatusCode != http.StatusOK && response.StatusCode != http.StatusNoContent:
		return "", fmt.Errorf("%s has no plain answer for %s %s", m.Host, m.Name, version)
	case strings.HasPrefix(location, "/") || strings.HasPrefix(location, "./") || strings.HasPrefix(location, "../"):
		whole, err := page.Parse(location)
		return fmt.Sprint(whole), err
	}
	return location, nil
}

// hashedETag fits a tag that stands for the content alone. Others are often made of a file's time and size.
var hashedETag = regexp.MustCompile(`^"[[:xdigit:]]{32,}(-\d+)?"$`)

// ArchiveValidator gives a text that stays the same for as long as an archive's content does. It asks
// for the first byte, because a server that answers HEAD may refuse GET, and a signed URL the reverse.
func (c *Client) ArchiveValidator(ctx context.Context, archive string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, archive, nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("Range", "bytes=0-0")
	if passwords, err := netrc.ParseFile(c.netrc); err == nil && request.URL.User == nil && filepath.IsAbs(c.netrc) {
		if machine := passwords.FindMachine(request.URL.Host); machine != nil {
			request.SetBasicAuth(machine.Login, machine.Password)
		}
	}
	response, err := c.http.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	header := response.Header
	size := header.Get("Content-Length")
	if response.StatusCode == http.StatusPartialContent {
		_, size, _ = strings.Cut(header.Get("Content-Range"), "/")
	} else if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s answers %s", request.URL.Host, response.Status)
	}
	tag := header.Get("ETag")
	if hashedETag.MatchString(tag) {
		return tag + size, nil
	}
	// A time has whole seconds, so a file that is new may change again and keep it.
	modified, modifiedErr := http.ParseTime(header.Get("Last-Modified"))
	now, _ := http.ParseTime(header.Get("Date"))
	if modifiedErr == nil && now.Sub(modified) < 2*time.Second || modifiedErr != nil && !strings.HasPrefix(tag, `"`) {
		return "", errors.New("the server does not tell whether the file has changed")
	}
	return fmt.Sprint(response.Request.URL.Path, tag, modified, size), nil
}
