package state_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tfrun-sdk/tfrun/state"
)

func hosts(t *testing.T, s *state.State, q state.HostQuery, want ...string) {
	t.Helper()
	all, err := s.Hosts(q)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, h := range all {
		got = append(got, fmt.Sprint(h.Address, " ", h.Platform, " ", h.Public, h.Private, h.Notes))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestHostsOnEachPlatform(t *testing.T) {
	s := build(t,
		`aws_instance.m[0]`, `{"id":"i-0","private_ip":"10.0.0.1","public_ip":"","ipv6_addresses":["2001:db8::1"]}`,
		`aws_instance.m[1]`, `{"id":"i-1","private_ip":null}`,
		`aws_instance.m[2]`, `{"id":"i-2","private_ip":"pending","public_ip":"203.0.113.2"}`,
		`module.net.aws_eip.e`, `{"instance":"i-0","public_ip":"203.0.113.1"}`,
		`data.aws_instance.other`, `{"private_ip":"10.9.9.9"}`,

		`azurerm_virtual_machine.m`, `{"network_interface_ids":["/s/NIC-1","/s/nic-gone"]}`,
		`azurerm_network_interface.n`, `{"id":"/s/nic-1","ip_configuration":[{"private_ip_address":"10.1.0.1","public_ip_address_id":"/s/ip-1"}]}`,
		`azurerm_public_ip.p`, `{"id":"/s/ip-1","ip_address":""}`,
		`data.azurerm_public_ip.p`, `{"id":"/s/ip-1","ip_address":"203.0.113.3"}`,
		`azurerm_linux_virtual_machine.m`, `{"private_ip_address":"10.1.0.2","private_ip_addresses":["10.1.0.2"],"public_ip_address":"203.0.113.4"}`,

		`google_compute_instance.m`, `{"network_interface":[{"network_ip":"10.2.0.1","access_config":[{"nat_ip":"203.0.113.5"}]},{"network_ip":"10.2.1.1","access_config":[]}]}`,

		`openstack_compute_instance_v2.m`, `{"id":"s","access_ip_v4":"","access_ip_v6":"[fd00::1]","network":[{"port":"p"}]}`,
		`openstack_networking_port_v2.p`, `{"id":"p","all_fixed_ips":["10.3.0.1"]}`,
		`openstack_networking_floatingip_v2.f`, `{"port_id":"p","address":"172.24.4.1"}`,
		`openstack_networking_floatingip_associate_v2.f`, `{"port_id":"p","floating_ip":"203.0.113.6"}`,

		`libvirt_domain.old`, `{"network_interface":[{"addresses":["192.168.126.11","fe80::1"]}]}`,
		`libvirt_domain.new`, `{"id":3,"name":"vm"}`,
		`data.libvirt_domain_interface_addresses.a`, `{"domain":"vm","interfaces":[{"addrs":[{"addr":"127.0.0.1"},{"addr":"192.168.126.12"}]}]}`,

		`vsphere_virtual_machine.m`, `{"default_ip_address":"100.64.0.1","guest_ip_addresses":["203.0.113.7","100.64.0.1"]}`,
	)
	hosts(t, s, state.HostQuery{},
		"aws_instance.m[0] aws [203.0.113.1 2001:db8::1] [10.0.0.1] []",
		"aws_instance.m[1] aws [] [] [no address yet]",
		"aws_instance.m[2] aws [203.0.113.2] [] [aws_instance.m[2].private_ip is not an IP address]",
		"azurerm_linux_virtual_machine.m azure [203.0.113.4] [10.1.0.2] []",
		"azurerm_virtual_machine.m azure [203.0.113.3] [10.1.0.1] [the azurerm_network_interface that azurerm_virtual_machine.m.network_interface_ids[1] names is not in the state]",
		"google_compute_instance.m gcp [203.0.113.5] [10.2.0.1 10.2.1.1] []",
		"libvirt_domain.new libvirt [] [192.168.126.12] []",
		"libvirt_domain.old libvirt [] [192.168.126.11] []",
		"openstack_compute_instance_v2.m openstack [172.24.4.1 203.0.113.6] [fd00::1 10.3.0.1] []",
		"vsphere_virtual_machine.m vsphere [203.0.113.7] [100.64.0.1] []",
	)
	hosts(t, s, state.HostQuery{Patterns: []string{"module.net", "data.aws_instance.*"}}, "data.aws_instance.other aws [] [10.9.9.9] []")

	var miss *state.NoMatchError
	if _, err := s.Hosts(state.HostQuery{Patterns: []string{"libvirt_domain.olde"}}); !errors.As(err, &miss) || miss.Nearest[0] != "libvirt_domain.old" {
		t.Errorf("got %v", err)
	}
	if _, err := s.Hosts(state.HostQuery{Patterns: []string{"aws_instance.m.id"}}); err == nil {
		t.Error("a pattern with an attribute was accepted")
	}
}

func TestHostsOnAnAddedPlatform(t *testing.T) {
	lab := state.Platform{Name: "lab", Types: []string{"null_resource"}, Collect: func(p *state.Probe, machine *state.Instance) {
		p.Private(machine, "triggers.private_ip")
	}}
	for _, name := range oldStates {
		hosts(t, read(t, oldState(t, name)), state.HostQuery{Patterns: []string{"module.masters.*.*[11]"}, Platforms: []state.Platform{lab}},
			"module.masters.null_resource.host[11] lab [] [10.0.0.21] []")
	}
}
