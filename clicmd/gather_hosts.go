package clicmd

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
	"github.com/tfrun-sdk/tfrun/state"
)

type gatheredHost struct {
	Address state.Address `json:"address"`
	Value   hostDetails   `json:"value"`
}

type hostDetails struct {
	Platform string   `json:"platform"`
	Public   []string `json:"public"`
	Private  []string `json:"private"`
	Tainted  bool     `json:"tainted"`
	Notes    []string `json:"notes"`
}

type gatheredHosts []gatheredHost

func (o *gatherOptions) gatherHosts(s *state.State) (gatheredHosts, error) {
	hosts, err := s.Hosts(state.HostQuery{Patterns: o.queries})
	hosts = slices.DeleteFunc(hosts, func(h state.Host) bool { return !o.picks(s.Instance(h.Address)) })
	found := make(gatheredHosts, len(hosts))
	for i, h := range hosts {
		texts := func(ips []netip.Addr) []string {
			list := make([]string, len(ips))
			for j, ip := range ips {
				list[j] = ip.String()
				if h.Sensitive && !o.showSensitive {
					list[j] = state.Masked
				}
			}
			return list
		}
		found[i] = gatheredHost{h.Address, hostDetails{h.Platform, texts(h.Public), texts(h.Private), h.Tainted, append([]string{}, h.Notes...)}}
	}
	return found, err
}

func (found gatheredHosts) text() string {
	if len(found) == 0 {
		return ""
	}
	rows := [][]string{{"MACHINE", "PLATFORM", "PUBLIC", "PRIVATE", "NOTES"}}
	cell := func(list []string, separator string) string { return cmp.Or(strings.Join(list, separator), "-") }
	for _, h := range found {
		notes := h.Value.Notes
		if h.Value.Tainted {
			notes = append([]string{"tainted"}, notes...)
		}
		rows = append(rows, []string{h.Address.String(), h.Value.Platform, cell(h.Value.Public, ","), cell(h.Value.Private, ","), cell(notes, "; ")})
	}
	return safetext.Table(rows)
}

func (found gatheredHosts) count() int { return len(found) }

func (found gatheredHosts) rawText() (text string, leftOut []string, err error) {
	var b strings.Builder
	for _, h := range found {
		ips := slices.Concat(h.Value.Public, h.Value.Private)
		switch {
		case len(ips) == 0:
			leftOut = append(leftOut, h.Address.String())
		case ips[0] == state.Masked:
			return "", nil, errSensitive(h.Address.String())
		default:
			fmt.Fprintln(&b, ips[0])
		}
	}
	return b.String(), leftOut, nil
}
