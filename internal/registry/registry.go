// Package registry asks registries and mirrors what they have now, as the engine
// would ask them: with the run's own credentials, proxy and trusted certificates.
package registry

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	svchost "github.com/hashicorp/terraform-svchost"
	"golang.org/x/net/http/httpproxy"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/cliconfig"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
)

const (
	// timeout is short, since the engine takes over whatever is not answered.
	timeout   = 10 * time.Second
	maxAnswer = 16 << 20
)

// Client is for one run. It is safe for concurrent use.
type Client struct {
	http   *http.Client
	tokens map[svchost.Hostname]string
	// hasHelper says that the engine may have credentials that are not among the tokens.
	hasHelper bool
	// netrc is the file that has the passwords for archives.
	netrc string

	// services holds what each host has said that it serves. The library that discovers
	// them is not used, since it writes to the host's log and takes no context.
	mu       sync.Mutex
	services map[svchost.Hostname]map[string]any
}

// New returns a client for a run's environment and CLI configuration.
func New(env environ.Env, cli cliconfig.Config) *Client {
	either := func(name string) string { return cmp.Or(env.Get(name), env.Get(strings.ToLower(name))) }
	proxy := (&httpproxy.Config{
		HTTPProxy:  either("HTTP_PROXY"),
		HTTPSProxy: either("HTTPS_PROXY"),
		NoProxy:    either("NO_PROXY"),
	}).ProxyFunc()
	transport := &http.Transport{Proxy: func(r *http.Request) (*url.URL, error) { return proxy(r.URL) }, ForceAttemptHTTP2: true}
	if path := env.Get("SSL_CERT_FILE"); path != os.Getenv("SSL_CERT_FILE") {
		trusted, _ := os.ReadFile(path) // with none, no answer is trusted
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(trusted)
	}
	c := &Client{http: &http.Client{Transport: transport, Timeout: timeout}, tokens: byHost(cli.Tokens), services: byHost(cli.Services)}
	c.hasHelper = cli.HasHelper
	c.netrc = cmp.Or(env.Get("NETRC"), filepath.Join(env.Get("HOME"), ".netrc"))
	maps.Copy(c.tokens, byHost(engine.TokensInEnv(env)))
	return c
}

func byHost[V any](byName map[string]V) map[svchost.Hostname]V {
	values := map[svchost.Hostname]V{}
	for name, value := range byName {
		if host, err := svchost.ForComparison(name); err == nil {
			values[host] = value
		}
	}
	return values
}

// Close ends the client's idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// service returns the address of one of a registry's services, such as "providers.v1".
func (c *Client) service(ctx context.Context, name, id string) (*url.URL, error) {
	host, err := svchost.ForComparison(name)
	if err != nil {
		return nil, err
	}
	document := &url.URL{Scheme: "https", Host: host.String(), Path: "/.well-known/terraform.json"}
	c.mu.Lock()
	defer c.mu.Unlock()
	services, known := c.services[host]
	if !known {
		_, err = c.get(ctx, document, name, &services)
		c.services[host] = services
	}
	address, _ := services[id].(string)
	if address == "" {
		return nil, cmp.Or(err, fmt.Errorf("%s does not serve %s", name, id))
	}
	return document.Parse(address)
}

// ask makes a request with the credentials for a host, and returns the whole answer.
func (c *Client) ask(ctx context.Context, method string, address *url.URL, credentialsFor string) (*http.Response, []byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, address.String(), nil)
	if err != nil {
		return nil, nil, err
	}
	if host, _ := svchost.ForComparison(credentialsFor); c.tokens[host] != "" {
		request.Header.Set("Authorization", "Bearer "+c.tokens[host])
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	return response, body, err
}

// get decodes a JSON document. It reports false if there is none at the address.
func (c *Client) get(ctx context.Context, address *url.URL, credentialsFor string, into any) (found bool, err error) {
	response, body, err := c.ask(ctx, http.MethodGet, address, credentialsFor) //nolint:bodyclose // ask has closed it
	switch {
	case err != nil:
		return false, err
	case response.StatusCode == http.StatusNotFound:
		return false, nil
	case response.StatusCode != http.StatusOK:
		return false, fmt.Errorf("%s answers %s", address.Host, response.Status)
	}
	return true, json.Unmarshal(body, into)
}
