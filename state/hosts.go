package state

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// Host is a machine, with the addresses that the state has for it. One that has none yet has empty lists.
type Host struct {
	Address  Address
	Platform string
	// Public and Private have the primary address first.
	Public  []netip.Addr
	Private []netip.Addr
	Tainted bool
	// Sensitive says that an address came from a sensitive attribute.
	Sensitive bool
	// Notes say what is missing, such as a network interface that is not in the state.
	Notes []string
}

// Platform tells [State.Hosts] which resources are machines, and where their addresses are.
type Platform struct {
	Name string
	// Types are the resource types of its machines.
	Types []string
	// Collect reports the addresses of one machine to the probe.
	Collect func(p *Probe, machine *Instance)
}

// HostQuery selects machines. Its zero value selects all of them, on the built-in platforms.
type HostQuery struct {
	// Patterns are queries without an attribute path. The first that matches a machine wins.
	Patterns []string
	// Platforms come before the built-in ones: AWS, Azure, GCP, OpenStack, libvirt and vSphere.
	Platforms []Platform
}

// Hosts returns the selected machines in address order, from however much of them the state holds. If Patterns are
// given and none matches a machine, the error is a [*NoMatchError].
func (s *State) Hosts(q HostQuery) ([]Host, error) {
	queries := q.Patterns
	if len(queries) == 0 {
		queries = []string{"**.*.*"}
	}
	patterns, err := parsePatterns(queries)
	if err != nil {
		return nil, err
	}
	for i, p := range patterns {
		if len(p.path) > 0 || p.output != "" {
			return nil, fmt.Errorf("invalid pattern %.200q: it must name modules or resources, not an attribute or an output", queries[i])
		}
	}
	platforms := map[string]Platform{}
	for _, platform := range slices.Backward(slices.Concat(q.Platforms, builtinPlatforms())) {
		if platform.Collect == nil {
			return nil, fmt.Errorf("platform %q has no Collect function", platform.Name)
		}
		for _, t := range platform.Types {
			platforms[t] = platform
		}
	}
	isMachine := func(inst *Instance) bool { return platforms[inst.Address.Type].Collect != nil }

	probe := &Probe{state: s, indexes: map[[2]string]map[string][]*Instance{}}
	var near []suggestion
	for _, p := range patterns {
		var hosts []Host
		for _, inst := range p.instances(s) {
			// A data source is somebody else's machine, unless the pattern asks for it.
			if isMachine(inst) && inst.Address.Mode == p.mode {
				hosts = append(hosts, probe.host(inst, platforms[inst.Address.Type]))
			}
		}
		if len(hosts) > 0 || len(q.Patterns) == 0 {
			return hosts, nil
		}
		near = append(near, s.nearAddresses(p, isMachine)...)
	}
	return nil, &NoMatchError{Queries: slices.Clone(queries), Nearest: closest(near)}
}

// Probe is what a [Platform] reads the state with, and reports to. It is valid only during Collect.
//
// Its paths are the attribute part of a query, such as `network_interface[*].network_ip`. Null and empty values
// are passed over.
type Probe struct {
	state   *State
	indexes map[[2]string]map[string][]*Instance
	current Host
}

func (p *Probe) host(machine *Instance, platform Platform) Host {
	p.current = Host{Address: machine.Address, Platform: platform.Name, Tainted: machine.Tainted}
	platform.Collect(p, machine)
	if len(p.current.Public)+len(p.current.Private) == 0 {
		p.Note("no address yet")
	}
	return p.current
}

// Strings returns the strings at a path of an instance.
func (p *Probe) Strings(inst *Instance, path string) []string {
	var all []string
	p.each(inst, []string{path}, func(s string, _ Path) { all = append(all, s) })
	return all
}

// Find returns the current instances of a type, managed or data, that have value at path. It ignores letter case,
// which Azure does not keep in IDs.
func (p *Probe) Find(resourceType, path, value string) []*Instance {
	index, ok := p.indexes[[2]string{resourceType, path}]
	if !ok {
		index = map[string][]*Instance{}
		for _, inst := range p.state.Instances() {
			if inst.Address.Type != resourceType {
				continue
			}
			for _, s := range p.Strings(inst, path) {
				index[strings.ToLower(s)] = append(index[strings.ToLower(s)], inst)
			}
		}
		p.indexes[[2]string{resourceType, path}] = index
	}
	return slices.Clone(index[strings.ToLower(value)])
}

// Public reports the addresses at the paths of an instance as the machine's public ones.
func (p *Probe) Public(inst *Instance, paths ...string) {
	p.report(inst, paths, func(netip.Addr) bool { return true })
}

// Private reports the addresses at the paths of an instance as the machine's private ones.
func (p *Probe) Private(inst *Instance, paths ...string) {
	p.report(inst, paths, func(netip.Addr) bool { return false })
}

// ByRange reports addresses that the platform does not classify. Those in the private and carrier-grade NAT ranges
// are private, and the others public.
func (p *Probe) ByRange(inst *Instance, paths ...string) {
	carrier := netip.MustParsePrefix("100.64.0.0/10")
	p.report(inst, paths, func(ip netip.Addr) bool { return !ip.IsPrivate() && !carrier.Contains(ip) })
}

// Note adds a remark to the machine.
func (p *Probe) Note(text string) {
	if !slices.Contains(p.current.Notes, text) {
		p.current.Notes = append(p.current.Notes, text)
	}
}

func (p *Probe) report(inst *Instance, paths []string, isPublic func(netip.Addr) bool) {
	h := &p.current
	p.each(inst, paths, func(s string, at Path) {
		s, _, _ = strings.Cut(strings.Trim(s, "[]"), "/")
		ip, err := netip.ParseAddr(s)
		if err != nil {
			p.Note(fmt.Sprintf("%s is not an IP address", Match{Address: inst.Address, Path: at}))
			return
		}
		// Nobody can reach a machine at its loopback or link-local address.
		ip = ip.Unmap()
		if !ip.IsGlobalUnicast() || slices.Contains(h.Public, ip) || slices.Contains(h.Private, ip) {
			return
		}
		h.Sensitive = h.Sensitive || inst.Attributes.hides(at)
		if isPublic(ip) {
			h.Public = append(h.Public, ip)
		} else {
			h.Private = append(h.Private, ip)
		}
	})
}

func (p *Probe) each(inst *Instance, paths []string, visit func(string, Path)) {
	tree := inst.Attributes.tree()
	for _, path := range paths {
		steps, err := parseSelectors(path)
		if err != nil {
			p.Note(fmt.Sprintf("the platform's path %q is invalid: %v", path, err))
			continue
		}
		walk(tree, steps, nil, func(at Path, leaf any) {
			if s, _ := leaf.(string); s != "" {
				visit(s, at)
			}
		})
	}
}
