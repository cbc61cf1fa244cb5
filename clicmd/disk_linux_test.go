//go:build servers

package clicmd_test

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// inOwnMounts reports whether this process may mount a [smallDisk]. If not, it runs
// the calling top-level test in one that may, and the caller should return.
func inOwnMounts(t *testing.T) bool {
	t.Helper()
	const marker = "TFRUN_TEST_OWN_MOUNTS"
	if os.Getenv(marker) != "" {
		return true
	}
	args := []string{"-test.run=^" + t.Name() + "$"}
	flag.Visit(func(f *flag.Flag) {
		if f.Name != "test.run" && f.Name != "test.testlogfile" {
			args = append(args, "-"+f.Name+"="+f.Value.String())
		}
	})
	cmd := exec.Command(os.Args[0], args...)
	cmd.Env = append(os.Environ(), marker+"=1", "TFRUN_TEST_CACHE="+testenv.CacheDir())
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Unshareflags: syscall.CLONE_NEWNS,
		Cloneflags:   syscall.CLONE_NEWUSER,
		UidMappings:  []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings:  []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if err := cmd.Run(); err != nil {
		t.Errorf("in a user namespace, which the system must allow: %v", err)
	}
	return false
}

// smallDisk is a file system of its own, which a test can fill.
type smallDisk struct{ Dir string }

// newSmallDisk mounts one of 12 MiB.
func newSmallDisk(t testing.TB) smallDisk {
	t.Helper()
	disk := smallDisk{t.TempDir()}
	if err := syscall.Mount("tmpfs", disk.Dir, "tmpfs", 0, "size=12m"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(disk.Dir, syscall.MNT_DETACH) })
	return disk
}

// Fill takes all the room that is left.
func (d smallDisk) Fill() {
	filler, err := os.OpenFile(filepath.Join(d.Dir, "filler"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	for block := make([]byte, 1<<20); err == nil; {
		_, err = filler.Write(block)
	}
	filler.Close()
}

// Free gives that room back.
func (d smallDisk) Free() { _ = os.Remove(filepath.Join(d.Dir, "filler")) }
