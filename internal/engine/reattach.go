package engine

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"slices"

	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// Endpoint is where a running provider listens.
type Endpoint struct {
	// Address is the provider's full address.
	Address  string
	Protocol int
	// Network and Socket are as for net.Dial.
	Network, Socket string
	// PID is the process that serves it. Zero means this one.
	PID int
}

func reattached(env environ.Env) map[string]json.RawMessage {
	entries := map[string]json.RawMessage{}
	_ = json.Unmarshal([]byte(env.Get(EnvReattach)), &entries) // the engine reports a malformed one
	return entries
}

// Reattached lists the addresses of the providers that env says are running.
func Reattached(env environ.Env) []string { return slices.Sorted(maps.Keys(reattached(env))) }

// Reattach returns an environment in which the engine uses the running provider, and does not start its own.
func Reattach(env environ.Env, provider Endpoint) environ.Env {
	entries := map[string]json.RawMessage{}
	maps.Copy(entries, reattached(env))
	// Without Test, the engine would kill the process that Pid names. It gives up the provider when that process ends.
	entries[provider.Address] = jsontree.Marshal(map[string]any{
		"Protocol": "grpc", "ProtocolVersion": provider.Protocol, "Pid": cmp.Or(provider.PID, os.Getpid()), "Test": true,
		"Addr": map[string]string{"Network": provider.Network, "String": provider.Socket},
	})
	return env.With(EnvReattach, string(jsontree.Marshal(entries)))
}

// servedByFirstProcess is for an engine in a PID namespace of its own, which cannot see the processes that
// serve its providers. It watches the first of its namespace instead, and learns of a provider's end from the socket.
func servedByFirstProcess(env environ.Env) environ.Env {
	var entries map[string]map[string]json.RawMessage
	if json.Unmarshal([]byte(env.Get(EnvReattach)), &entries) != nil {
		return env
	}
	for _, entry := range entries {
		if entry != nil {
			entry["Pid"] = []byte("1")
		}
	}
	return env.With(EnvReattach, string(jsontree.Marshal(entries)))
}

// Attach makes the call use the running provider.
func (c *Call) Attach(provider Endpoint) {
	c.Env = Reattach(c.Env, provider)
	if provider.Socket != os.DevNull {
		c.Sockets = append(c.Sockets, provider.Socket)
	}
}
