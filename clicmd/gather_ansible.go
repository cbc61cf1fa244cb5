package clicmd

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/state"
)

// Ansible reads ranges and ports in a host's name, and templates in any value. So an inventory has
// only IP addresses, and names of letters, digits and underscores.
var notAnsibleName = regexp.MustCompile(`[^\pL\p{Nd}]+`)

func ansibleName(text string) string {
	return strings.Trim(notAnsibleName.ReplaceAllString(text, "_"), "_")
}

// groupNames gives each of the groups a name of its own. Those that differ only in
// what a name cannot hold end in a digest, which does not change as others come and go.
func groupNames(groups map[string][]string) map[string]string {
	uses := map[string]int{}
	for group := range groups {
		uses[ansibleName(group)]++
	}
	names := map[string]string{}
	for group := range groups {
		names[group] = ansibleName(group)
		if uses[names[group]] > 1 {
			names[group] += fmt.Sprintf("__%.4x", sha256.Sum256([]byte(group)))
		}
	}
	return names
}

type ansibleGroup struct {
	Hosts    map[string]map[string]any `json:"hosts"`
	Children map[string]ansibleGroup   `json:"children,omitempty"`
}

// ansibleInventory gives a static inventory, which Ansible reads from a file that ends in .json or .yml. It also
// returns the machines that are left out for having no address.
func ansibleInventory(hosts gatheredHosts, s *state.State) (text string, leftOut []string, err error) {
	all := ansibleGroup{map[string]map[string]any{}, map[string]ansibleGroup{}}
	members := map[string][]string{}
	for _, h := range hosts {
		ips := slices.Concat(h.Value.Public, h.Value.Private)
		if len(ips) == 0 {
			leftOut = append(leftOut, h.Address.String())
			continue
		}
		if slices.Contains(ips, state.Masked) {
			return "", nil, errSensitive(h.Address.String())
		}
		name := ansibleName(h.Address.String())
		for n := 2; all.Hosts[name] != nil; n++ {
			name = fmt.Sprint(ansibleName(h.Address.String()), "__", n)
		}
		all.Hosts[name] = map[string]any{"ansible_host": ips[0], "public_ips": h.Value.Public, "private_ips": h.Value.Private}
		for _, group := range ansibleGroups(h, s.Instance(h.Address)) {
			members[group] = append(members[group], name)
		}
	}
	for group, name := range groupNames(members) {
		all.Children[name] = ansibleGroup{Hosts: map[string]map[string]any{}}
		for _, member := range members[group] {
			all.Children[name].Hosts[member] = map[string]any{}
		}
	}
	document, err := json.MarshalIndent(map[string]ansibleGroup{"all": all}, "", "  ")
	return string(document) + "\n", leftOut, err
}

// ansibleGroups puts a machine in a group for its platform, its resource's name, each module around it, and each tag or label.
func ansibleGroups(h gatheredHost, machine *state.Instance) []string {
	groups := []string{"platform_" + h.Value.Platform, "resource_" + h.Address.Name}
	for _, step := range h.Address.Module.Steps() {
		groups = append(groups, "module_"+step.Name)
	}
	var attributes map[string]any
	_ = json.Unmarshal([]byte(machine.Attributes.String()), &attributes) // It is valid JSON, with the sensitive parts masked.
	for _, name := range []string{"tags", "tags_all", "labels", "metadata"} {
		tags, _ := attributes[name].(map[string]any)
		for key, value := range tags {
			// Only OpenStack keeps tags in metadata. Elsewhere it holds keys and scripts.
			if text, ok := value.(string); ok && text != state.Masked && (name != "metadata" || h.Value.Platform == "openstack") {
				groups = append(groups, "tag_"+key+"\x00"+text)
			}
		}
	}
	return groups
}
