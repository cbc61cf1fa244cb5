package launch

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// Bubblewrap confines the engine and the providers with bwrap, on Linux. Each sees its run's folder and
// home, the system's programs, and no other file or process. The network is the host's.
//
// The zero value is ready to use, by any number of runs at once. Put its Launch method in command.Host.Launch.
type Bubblewrap struct {
	// Path is the program. Empty means bwrap on the host's PATH.
	Path string
	// Reads lists more files and folders that every run may read, such as tools in /opt.
	Reads []string

	mu sync.Mutex
	// program and system are set once confinement has been seen to work.
	program string
	system  []string
}

// systemFolders hold the machine's programs and libraries. The rest of /usr is left out, since services are often kept there.
var systemFolders = strings.Fields(`/usr/bin /usr/sbin /usr/lib /usr/lib32 /usr/lib64 /usr/libexec /usr/share
	/usr/local/bin /usr/local/lib /usr/local/share /bin /sbin /lib /lib32 /lib64`)

// systemSettings are the parts of /etc that programs need, and that hold no secret.
var systemSettings = strings.Fields(`/etc/alternatives /etc/group /etc/hosts /etc/ld.so.cache /etc/localtime /etc/nsswitch.conf /etc/passwd
	/etc/pki/ca-trust /etc/pki/tls/certs /etc/resolv.conf /etc/services /etc/ssh/ssh_known_hosts /etc/ssl/cert.pem /etc/ssl/certs`)

// Launch is a [Hook]. If the process cannot be confined, its error is [ErrUnavailable].
func (b *Bubblewrap) Launch(p Process) (Process, error) {
	if p.Role == Helper {
		return p, nil
	}
	program, system, err := b.probe()
	if err != nil {
		return p, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	mounts, err := b.mounts(p)
	if err != nil {
		return p, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	confined := Process{Role: p.Role, Path: program, Dir: "/", Env: []string{}, Reads: p.Reads, Writes: p.Writes, OwnPIDs: true}
	confined.Args = slices.Concat(system, mounts, []string{"--remount-ro", "/", "--chdir", p.Dir})
	for _, entry := range p.Env {
		// These would make bwrap itself load a library, while it is not yet confined.
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "LD_") || name == "GCONV_PATH" {
			confined.Args = append(confined.Args, "--setenv", name, value)
		} else {
			confined.Env = append(confined.Env, entry)
		}
	}
	confined.Args = slices.Concat(confined.Args, []string{"--", p.Path}, p.Args)
	return confined, nil
}

// mounts gives the arguments for the run's own files, each folder before what is in it.
func (b *Bubblewrap) mounts(p Process) (args []string, err error) {
	shared := slices.Concat(systemFolders, b.Reads)
	holderOf := func(path string) int {
		return slices.IndexFunc(shared, func(dir string) bool { return files.Within(dir, path) })
	}
	how := map[string]string{}
	for _, path := range b.Reads {
		how[path] = "--ro-bind"
	}
	for _, path := range p.Reads {
		if holderOf(path) < 0 {
			how[path] = "--ro-bind-try"
		}
	}
	for _, path := range p.Writes {
		if i := holderOf(path); i >= 0 {
			return nil, fmt.Errorf("%s lies in %s, which every run can read", path, shared[i])
		}
		how[path] = "--bind-try"
	}
	for _, path := range slices.Sorted(maps.Keys(how)) {
		args = append(args, how[path], path, path)
	}
	return args, nil
}

// probe returns bwrap, and the arguments that every process gets. Until it has worked once, it tries them out.
func (b *Bubblewrap) probe() (program string, system []string, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.program != "" {
		return b.program, b.system, nil
	}
	program, err = exec.LookPath(cmp.Or(b.Path, "bwrap"))
	if err != nil {
		return "", nil, err
	}
	system = systemArguments()
	trial := exec.Command(program, append(slices.Clip(system), "--", "/bin/sh", "-c", ":")...)
	if output, err := trial.CombinedOutput(); err != nil {
		return "", nil, fmt.Errorf("%s does not work here (%w): %s", program, err, strings.TrimSpace(string(output)))
	}
	b.program = files.Physical(program)
	b.system = system
	return b.program, b.system, nil
}

func systemArguments() []string {
	// As the first process of its namespace, the program takes all that it has started with it when it ends.
	args := strings.Fields("--unshare-user --unshare-pid --unshare-ipc --unshare-cgroup-try --as-pid-1 --cap-drop ALL --proc /proc --dev /dev --tmpfs /tmp")
	for _, path := range slices.Concat(systemFolders, systemSettings) {
		if target, err := os.Readlink(path); err == nil && slices.Contains(systemFolders, files.Physical(path)) {
			args = append(args, "--symlink", target, path)
		} else if files.Exists(path) {
			args = append(args, "--ro-bind", path, path)
		}
	}
	return args
}
