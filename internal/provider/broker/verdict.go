package broker

import (
	"context"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/protofield"
)

func (p *provider) verdictEntry(v call) string {
	return p.session.cache.name("valid", p.setting, v.method, string(v.request))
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
	if !valid && p.session.req.Step != engine.Validate {
		_, valid = p.session.cache.get(entry)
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
		p.session.cache.forget(entry)
		return response, err
	}
	p.session.cache.remember(entry, nil)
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
		c.provider.session.cache.forget(c.provider.verdictEntry(*v))
		c.provider.doubt("it no longer accepts a configuration that was valid")
	}
}
