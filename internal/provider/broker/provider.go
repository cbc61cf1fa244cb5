package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// facts is what one look at a running provider showed.
type facts struct {
	Protocol      protocol `json:"protocol"`
	PrivateSocket bool     `json:"private_socket"`
	// Schema names the cache entry.
	Schema string `json:"schema"`
	// Origin stands for the folder and the whole environment in which it was given.
	Origin string `json:"origin"`
}

// provider is one locked provider within a session.
type provider struct {
	session *Session
	address string
	launch  launch
	// releaseShelf is nil until the provider has been found.
	releaseShelf func()
	// setting is described in setting.go. origin is this session's facts.Origin.
	setting, origin string
	schema          *schema

	// These are fixed before the engine connects. served is nil for the whole schema.
	served           names
	main, identities []byte
	server           *grpc.Server
	socket           string
	stopListening    func() error

	mu sync.Mutex
	// spare is the unconfigured process that unconfigured connections share.
	spare *process
	// ahead, if set, has been started for the next need.
	ahead     *process
	processes []*process
	// configured lists the connections that have been configured, unless the step is an apply.
	configured []*connection
	// valid holds the verdicts that the provider gave in this session.
	valid map[string]bool
}

// prepare verifies the provider and gets its schema.
func (p *provider) prepare(ctx context.Context, lock config.Locked) error {
	req := p.session.req
	cache := p.session.cache
	command, err := p.session.commandFor(ctx, lock)
	if err != nil {
		return err
	}
	p.releaseShelf = holdProvider(p.session.options, lock)
	pkg, err := verify(ctx, cache, lock, command.Package)
	if err != nil {
		return err
	}
	// A process that waits in a folder is no use once another has taken the folder's name.
	dir, err := identify(req.Project.Dir)
	if err != nil {
		return err
	}
	p.launch = launch{pkg: pkg, dir: req.Project.Dir, env: canonical(req.Env), command: command, terminal: req.Terminal}
	p.launch.key = cache.name("launch", fmt.Sprintf("%q", command), pkg.identity, req.Project.Dir, dir.node, fmt.Sprint(req.Terminal))
	if err := p.learn(ctx); err != nil {
		return err
	}
	p.launch.needsSchemaCall = !p.schema.optional
	if req.Use == engine.CallsProviders && !req.NoChanges && p.spare == nil {
		p.spare = p.acquire()
	}
	return nil
}

// canonical gives the variables that take effect, sorted.
func canonical(env []string) []string {
	var kept []string
	seen := map[string]bool{}
	for _, entry := range slices.Backward(env) {
		if name, _, _ := strings.Cut(entry, "="); !seen[name] {
			seen[name] = true
			kept = append(kept, entry)
		}
	}
	slices.Sort(kept)
	return kept
}

// recall loads the schema that the provider gave before in this setting.
func (p *provider) recall() bool {
	var known facts
	record, ok := p.session.cache.get(p.setting)
	if !ok || json.Unmarshal(record, &known) != nil {
		return false
	}
	s := p.session.broker.schemas.get(p.session.cache, known.Schema)
	if s == nil {
		return false
	}
	p.schema = s
	p.launch.facts = known
	return true
}

// describe asks the provider for its schema. The process then serves the session.
func (p *provider) describe(ctx context.Context) error {
	p.spare = p.launch.start(false)
	p.processes = append(p.processes, p.spare)
	child, err := p.spare.await(ctx)
	if err != nil {
		return err
	}
	speaks := protocol(child.Version)
	main, err := invoke(ctx, child, speaks.method("GetSchema", "GetProviderSchema"), nil)
	if err != nil {
		return fmt.Errorf("it gave no schema: %s", status.Code(err))
	}
	identities, err := invoke(ctx, child, speaks.method("GetResourceIdentitySchemas", "GetResourceIdentitySchemas"), nil)
	if err != nil && status.Code(err) != codes.Unimplemented {
		return fmt.Errorf("it gave no identity schemas: %s", status.Code(err))
	}
	if len(main) > maxSchemaSize {
		return errors.New("its schema is too large")
	}
	p.schema, err = parseSchema(main, identities)
	if err != nil {
		return err
	}
	cache := p.session.cache
	stored := p.schema.encode()
	p.launch.facts = facts{speaks, child.PrivateSocket, cache.name("schema", p.launch.pkg.hash, string(stored)), p.origin}
	if _, ok := cache.get(p.launch.facts.Schema); !ok {
		cache.remember(p.launch.facts.Schema, stored)
	}
	return nil
}

func (p *provider) rememberFacts() {
	p.session.cache.remember(p.setting, jsontree.Marshal(p.launch.facts))
}

// acquire gets a process that nothing has used. The caller holds mu, or is alone.
func (p *provider) acquire() *process {
	process := p.ahead
	if process == nil {
		process = p.session.broker.pool.take(p.launch)
		if process == nil {
			process = p.launch.start(false)
		}
		p.processes = append(p.processes, process)
	}
	// OpenTofu needs another for each run of a test. Terraform keeps one for a file.
	if req := p.session.req; req.Step == engine.Test && req.Project.OpenTofu {
		p.ahead = p.launch.startAfter(process.started, true)
		p.processes = append(p.processes, p.ahead)
	}
	return process
}

// borrow lends the spare process for one call. The caller must call borrowed.Done.
func (p *provider) borrow() *process {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.spare == nil {
		p.spare = p.acquire()
	}
	p.spare.borrowed.Add(1)
	return p.spare
}

// claim hands over an unconfigured process for good. Taking the spare means that
// the engine's validation and its plan need only one process between them.
func (p *provider) claim() *process {
	p.mu.Lock()
	process := p.spare
	p.spare = nil
	if process == nil {
		process = p.acquire()
	}
	if p.ahead != nil {
		p.spare = p.acquire()
	}
	p.mu.Unlock()
	process.borrowed.Wait()
	return process
}

// withheld returns a type among used that the provider has and the engine was not told of.
func (p *provider) withheld(used names) (string, bool) {
	if p.served != nil {
		for _, e := range p.schema.main {
			if e.typeName != "" && used[e.typeName] && !p.served[e.typeName] {
				return e.typeName, true
			}
		}
	}
	return "", false
}

func (p *provider) doubt(format string, args ...any) {
	p.session.doubt(p.address + ": " + fmt.Sprintf(format, args...))
}
