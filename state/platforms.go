package state

import "fmt"

func builtinPlatforms() []Platform {
	return []Platform{
		{Name: "aws", Types: []string{"aws_instance", "aws_spot_instance_request"}, Collect: collectAWS},
		{Name: "azure", Types: []string{"azurerm_linux_virtual_machine", "azurerm_windows_virtual_machine", "azurerm_virtual_machine"}, Collect: collectAzure},
		{Name: "gcp", Types: []string{"google_compute_instance", "google_compute_instance_from_template", "google_compute_instance_from_machine_image"}, Collect: collectGCP},
		{Name: "openstack", Types: []string{"openstack_compute_instance_v2"}, Collect: collectOpenStack},
		{Name: "libvirt", Types: []string{"libvirt_domain"}, Collect: collectLibvirt},
		{Name: "vsphere", Types: []string{"vsphere_virtual_machine"}, Collect: collectVSphere},
	}
}

// linked returns the instances of a type whose attribute at path equals one of from's at fromPath.
func (p *Probe) linked(from *Instance, fromPath, resourceType, path string) []*Instance {
	var all []*Instance
	for _, value := range p.Strings(from, fromPath) {
		all = append(all, p.Find(resourceType, path, value)...)
	}
	return all
}

// referenced is linked for a list of IDs that ought to be in the state, and notes those that are not.
func (p *Probe) referenced(from *Instance, fromPath, resourceType string) []*Instance {
	var all []*Instance
	p.each(from, []string{fromPath}, func(id string, at Path) {
		found := p.Find(resourceType, "id", id)
		if len(found) == 0 {
			p.Note(fmt.Sprintf("the %s that %s names is not in the state", resourceType, Match{Address: from.Address, Path: at}))
		}
		all = append(all, found...)
	})
	return all
}

func collectAWS(p *Probe, machine *Instance) {
	// An elastic IP comes first: until the next refresh, the instance still shows the address that it replaced.
	for _, link := range [][3]string{
		{"id", "aws_eip", "instance"},
		{"id", "aws_eip_association", "instance_id"},
		{"spot_instance_id", "aws_eip", "instance"},
		{"spot_instance_id", "aws_eip_association", "instance_id"},
		{"primary_network_interface_id", "aws_eip", "network_interface"},
		{"primary_network_interface_id", "aws_eip_association", "network_interface_id"},
	} {
		for _, eip := range p.linked(machine, link[0], link[1], link[2]) {
			p.Public(eip, "public_ip")
		}
	}
	p.Public(machine, "public_ip")
	p.Private(machine, "private_ip", "secondary_private_ips[*]")
	p.ByRange(machine, "ipv6_addresses[*]")
}

func collectAzure(p *Probe, machine *Instance) {
	p.Public(machine, "public_ip_address", "public_ip_addresses[*]")
	p.Private(machine, "private_ip_address", "private_ip_addresses[*]")
	for _, path := range []string{"primary_network_interface_id", "network_interface_ids[*]"} {
		for _, nic := range p.referenced(machine, path, "azurerm_network_interface") {
			p.Private(nic, "private_ip_address", "private_ip_addresses[*]", "ip_configuration[*].private_ip_address")
			for _, ip := range p.referenced(nic, "ip_configuration[*].public_ip_address_id", "azurerm_public_ip") {
				p.Public(ip, "ip_address")
			}
		}
	}
}

func collectGCP(p *Probe, machine *Instance) {
	p.Public(machine, "network_interface[*].access_config[*].nat_ip", "network_interface[*].ipv6_access_config[*].external_ipv6")
	p.Private(machine, "network_interface[*].network_ip")
}

func collectOpenStack(p *Probe, machine *Instance) {
	for _, association := range p.linked(machine, "id", "openstack_compute_floatingip_associate_v2", "instance_id") {
		p.Public(association, "floating_ip")
	}
	ports := p.Strings(machine, "network[*].port")
	for _, attachment := range p.linked(machine, "id", "openstack_compute_interface_attach_v2", "instance_id") {
		ports = append(ports, p.Strings(attachment, "port_id")...)
	}
	for _, port := range p.linked(machine, "id", "openstack_networking_port_v2", "device_id") {
		ports = append(ports, p.Strings(port, "id")...)
	}
	for _, port := range ports {
		for _, ip := range p.Find("openstack_networking_floatingip_v2", "port_id", port) {
			p.Public(ip, "address")
		}
		for _, association := range p.Find("openstack_networking_floatingip_associate_v2", "port_id", port) {
			p.Public(association, "floating_ip")
		}
	}
	// A fixed address is public on a provider network.
	p.ByRange(machine, "access_ip_v4", "access_ip_v6", "network[*].fixed_ip_v4", "network[*].fixed_ip_v6")
	for _, id := range ports {
		for _, port := range p.Find("openstack_networking_port_v2", "id", id) {
			p.ByRange(port, "all_fixed_ips[*]")
		}
	}
}

func collectLibvirt(p *Probe, machine *Instance) {
	p.ByRange(machine, "network_interface[*].addresses[*]")
	// From version 0.9 of the provider, only a data source has the addresses.
	for _, name := range []string{"uuid", "name", "id"} {
		for _, source := range p.linked(machine, name, "libvirt_domain_interface_addresses", "domain") {
			p.ByRange(source, "interfaces[*].addrs[*].addr")
		}
	}
}

func collectVSphere(p *Probe, machine *Instance) {
	p.ByRange(machine, "default_ip_address", "guest_ip_addresses[*]")
}
