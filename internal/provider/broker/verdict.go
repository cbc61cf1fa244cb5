package broker

import (
	"context"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/tfrun-sdk/tfrun/internal/sys/protofield"
)

// verdictEntry names the verdict on this very request, credentials and all.
func (p *provider) verdictEntry(v call) string {
	return p.session.cache.secretName("valid", p.setting, v.method, string(v.request))
}

// sharedVerdictEntry names the verdict on the request with any credentials, for a machine
// that has the cache and not its key. The entry tells which key its writer had.
func (p *provider) sharedVerdictEntry(v call) string {
	var configuration map[string]any
	if msgpack.Unmarshal(protofield.Value(protofield.Value(v.request, validateConfig), valueMsgpack), &configuration) != nil {
		return p.verdictEntry(v) + "-shared" // it has unknown values
	}
	cache := p.session.cache
	return cache.name("valid", append([]string{p.setting, v.method}, cache.withStandIns(configuration)...)...)
}

// recallVerdict reports whether the provider has found the request valid.
func (p *provider) recallVerdict(v call) bool {
	cache := p.session.cache
	if _, valid := cache.get(p.verdictEntry(v)); valid {
		return true
	}
	writer, valid := cache.get(p.sharedVerdictEntry(v))
	return valid && string(writer) != cache.secretName("writer")
}

func (p *provider) rememberVerdict(v call) {
	cache := p.session.cache
	cache.remember(p.verdictEntry(v), nil)
	cache.remember(p.sharedVerdictEntry(v), []byte(cache.secretName("writer")))
}

func (p *provider) forgetVerdict(v call) {
	p.session.cache.forget(p.verdictEntry(v))
	p.session.cache.forget(p.sharedVerdictEntry(v))
}

// validate answers for the provider if it has found this very request valid,
// with nothing to say. A failure or a warning is never remembered, so never replayed.
func (c *connection) validate(ctx context.Context, v call) ([]byte, error) {
	p := c.provider
	entry := p.verdictEntry(v)
	p.mu.Lock()
	valid := p.valid[entry]
	p.mu.Unlock()
	// The validate step exists to hear the provider's opinion, and does not go on
	// to configure it, which is what exposes a verdict that has gone stale.
	if !valid && !p.session.req.Runs("validate") {
		valid = p.recallVerdict(v)
		if valid {
			c.replayed.Store(&v)
		}
	}
	switch {
	case valid && p.launch.facts.Protocol == 5:
		// The engines decode the prepared configuration, and then use their own.
		return protofield.Append(nil, validateConfig, protofield.Value(v.request, validateConfig)), nil
	case valid:
		return nil, nil
	}
	response, err := c.forward(ctx, v.method, v.request)
	if err != nil || !silent(response) {
		p.forgetVerdict(v)
		return response, err
	}
	p.rememberVerdict(v)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.valid[entry] = true
	return response, nil
}

// silent reports whether a validation's response holds at most the prepared configuration.
func silent(response []byte) bool {
	all, err := protofield.Split(response)
	for _, f := range all {
		if f.Number != validateConfig {
			return false
		}
	}
	return err == nil
}

// revalidate asks the provider after all, when configuring it raised a problem.
// A verdict can rest on something outside its key, such as a file that is now gone.
func (c *connection) revalidate(ctx context.Context) {
	v := c.replayed.Swap(nil)
	if v == nil {
		return
	}
	if response, err := c.forward(ctx, v.method, v.request); err != nil || !silent(response) {
		c.provider.forgetVerdict(*v)
		c.provider.doubt("it no longer accepts a configuration that was valid")
	}
}
