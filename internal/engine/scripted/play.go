package scripted

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// Taking over here spares each test package a TestMain, without which the binary would run its tests again.
func init() {
	if filepath.Base(os.Args[0]) != engine.BinaryName(programName) {
		return
	}
	status, err := serve(filepath.Dir(os.Args[0]), os.Args[1:])
	if err != nil {
		fmt.Fprintf(os.Stderr, "Error: The scripted engine has no answer\n\n%s.\n", err)
		status = 1
	}
	if status == Killed {
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Kill()
		select {}
	}
	os.Exit(status)
}

// start is one start of the scripted engine.
type start struct {
	// home is the folder of [Install], and dir the root module.
	home, dir string
	// args lacks -chdir.
	args    []string
	command string
}

func serve(home string, args []string) (status int, err error) {
	script, err := Read(filepath.Join(home, scriptName))
	if err != nil {
		return 0, err
	}
	s := start{home: home, dir: flagValue(args, "-chdir="), args: args}
	if s.dir != "" {
		s.args = args[1:]
	}
	s.dir = cmp.Or(s.dir, ".")
	s.command = commandOf(s.args)
	switch {
	case slices.Equal(s.args, engine.FormatInputArgs()):
		return 1, nil // tfrun looks for an engine behind a wrapper; finding none, it starts no provider
	case script.Real != "":
		return s.record(script.Real, args)
	}
	call, err := s.next(script)
	if err != nil {
		return 0, err
	}
	return call.Status, s.play(call)
}

// next takes the command's first call that has not been played. A command that only reads repeats its last.
func (s start) next(script Script) (Call, error) {
	var last *Call
	for i, call := range script.Calls {
		if call.Command != s.command {
			continue
		}
		if os.Mkdir(filepath.Join(s.home, fmt.Sprint("taken-", i)), 0o700) == nil {
			return call, nil
		}
		last = &call
	}
	subcommand, _, _ := strings.Cut(s.command, " ")
	switch {
	case subcommand == "init":
		return Call{}, nil // as in the scratch folder from which tfrun reads a saved plan's state
	case last != nil && slices.Contains([]string{Identify, "show", "show -json", pullState, "workspace list"}, s.command):
		return *last, nil
	}
	return Call{}, fmt.Errorf("the script has no further %q; if the test has changed, record it again", s.command)
}

// Played lists the commands that the engine at path has played, other than [Identify].
func Played(path string) (commands []string) {
	starts, _ := os.ReadDir(filepath.Join(filepath.Dir(path), "played"))
	for _, start := range starts {
		if _, command, _ := strings.Cut(start.Name(), " "); command != Identify {
			commands = append(commands, command)
		}
	}
	return commands
}

func (s start) play(call Call) error {
	if err := os.MkdirAll(filepath.Join(s.home, "played", fmt.Sprint(time.Now().UnixNano(), " ", s.command)), 0o700); err != nil {
		return err
	}
	if out := flagValue(s.args, "-out="); out != "" && call.Plan != nil {
		if err := os.WriteFile(files.Resolve(s.dir, out), call.Plan, 0o600); err != nil {
			return err
		}
	}
	for name, content := range call.Files {
		if !filepath.IsLocal(name) {
			return fmt.Errorf("the script names %q, which is outside the folder", name)
		}
		path := filepath.Join(s.dir, name)
		if rest, found := strings.CutPrefix(name, engine.DefaultDataDir+"/"); found {
			path = filepath.Join(s.dataDir(), rest)
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, 0o600); err != nil {
			return err
		}
	}
	fmt.Fprint(os.Stderr, call.Stderr)
	_, err := fmt.Print(strings.Join(call.Stdout, ""))
	return err
}

func (s start) dataDir() string { return files.Resolve(s.dir, engine.DataDir(os.Environ())) }
