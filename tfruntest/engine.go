package tfruntest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/engine/scripted"
)

// Engine returns a value for command.Host.Engine that plays the script in a file: what a real engine
// once answered to the same test. No engine and no provider is started, and nothing real changes.
//
// When TFRUN_RECORD names an engine, such as "tofu", that engine does the work for real, and the
// script is written if the test passes. It holds the plans and states in the clear, secrets too.
//
// Faults change what is played. A test that has one never records, and is skipped while others do.
func Engine(t testing.TB, script string, faults ...Fault) string {
	t.Helper()
	if name := os.Getenv("TFRUN_RECORD"); name != "" {
		if len(faults) > 0 {
			t.Skip("A test with a fault plays what another test records.")
		}
		return record(t, script, name)
	}
	played, err := scripted.Read(script)
	if err != nil {
		t.Fatalf("The script %s cannot be read: %v. To record it, run the test with TFRUN_RECORD=terraform or TFRUN_RECORD=tofu.", script, err)
	}
	for _, fault := range faults {
		played, err = fault.apply(played)
		if err != nil {
			t.Fatalf("The fault does not fit %s: %v.", script, err)
		}
	}
	return install(t, played)
}

func install(t testing.TB, script scripted.Script) string {
	t.Helper()
	path, err := scripted.Install(t.TempDir(), script)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func record(t testing.TB, script, name string) string {
	t.Helper()
	program, err := exec.LookPath(name)
	if err == nil {
		program, err = filepath.Abs(program)
	}
	if err == nil {
		err = os.MkdirAll(filepath.Dir(script), 0o755)
	}
	if err != nil {
		t.Fatalf("TFRUN_RECORD: %v", err)
	}
	path := install(t, scripted.Script{Real: program})
	t.Cleanup(func() {
		recorded, err := scripted.Recorded(path)
		if err == nil && !t.Failed() {
			err = recorded.Write(script)
		}
		if err != nil {
			t.Errorf("The script cannot be written: %v", err)
		}
	})
	return path
}

// Fault is something that goes wrong in a run that was recorded without it.
type Fault struct {
	apply func(scripted.Script) (scripted.Script, error)
}

// HeldLock makes the first run find the state locked by who. The next run goes as recorded.
func HeldLock(id, who string) Fault {
	return Fault{func(s scripted.Script) (scripted.Script, error) { return s.WithHeldLock(id, who) }}
}

// FailedResource makes the change of an address fail with the message. The script ends with that apply.
func FailedResource(address, message string) Fault {
	return Fault{func(s scripted.Script) (scripted.Script, error) { return s.WithFailure(address, message) }}
}

// KilledAfter kills the engine once it has changed an address, before it saves any state. The script ends with that apply.
func KilledAfter(address string) Fault {
	return Fault{func(s scripted.Script) (scripted.Script, error) { return s.WithKill(address) }}
}
