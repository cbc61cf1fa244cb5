package upgrade

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
	"github.com/tfrun-sdk/tfrun/state"
)

// stateHeader is what every format of state has at its top.
type stateHeader struct {
	Format  int    `json:"version"`
	Writer  string `json:"terraform_version"`
	Lineage string
	Serial  uint64
}

func headerOf(state []byte) (h stateHeader) {
	_ = json.NewDecoder(textfile.NewReader(bytes.NewReader(state))).Decode(&h) // the engine judges what is no state
	return h
}

// stateID identifies a state. A pulled one is encoded afresh each time, so its bytes cannot serve.
func stateID(state []byte) string {
	if h := headerOf(state); h.Lineage != "" {
		return fmt.Sprint(h.Lineage, "/", h.Serial)
	}
	return fmt.Sprintf("%x", sha256.Sum256(state))
}

// requiredReleases gives the releases that must each apply a state before a 1.x engine can read it.
func (h stateHeader) requiredReleases() (needs []string) {
	writer, err := version.NewVersion(h.Writer)
	before := func(release string) bool {
		return err == nil && writer.Core().LessThan(version.Must(version.NewVersion(release)))
	}
	legacy := h.Format >= 1 && h.Format < 4
	if legacy && (h.Format < 3 || before("0.11")) {
		needs = append(needs, "0.11.15")
	}
	if legacy {
		needs = append(needs, "0.12.31")
	}
	if legacy || before("0.13") {
		needs = append(needs, "0.13.7")
	}
	return needs
}

// oldStateError is the cause when Terraform's older releases must apply a state first.
type oldStateError struct{ needs []string }

func (*oldStateError) Error() string { return "the state is too old" }

// refuseOldState fails for a state that the target cannot read.
func refuseOldState(state []byte, target command.Engine) error {
	h := headerOf(state)
	needs := h.requiredReleases()
	if needs == nil {
		return nil
	}
	return tooOld(needs, target, fmt.Sprintf("Terraform %s wrote it.", cmp.Or(h.Writer, "0.6 or earlier")))
}

func tooOld(needs []string, target command.Engine, evidence string) error {
	steps := strings.Join(needs, ", then ")
	return diags.Failure(errors.Join(&diags.EngineVersionError{}, &oldStateError{needs}), "The state is too old: it needs Terraform "+steps+" first",
		fmt.Sprintf("%s %s reads states from 0.13 on. Apply the root with %s, and run the upgrade again.", evidence, title(target), steps))
}

// holdsSomething reports whether a state has a resource or an output. One that only the engine can read is taken to.
func holdsSomething(text []byte) bool {
	s, err := state.Read(bytes.NewReader(text))
	if err != nil {
		return !errors.Is(err, state.ErrEmpty)
	}
	return len(s.Instances())+len(s.Outputs) > 0
}
