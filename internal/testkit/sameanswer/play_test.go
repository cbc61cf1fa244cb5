package sameanswer

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mattn/go-shellwords"

	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/testkit/moduletest"
	"github.com/tfrun-sdk/tfrun/internal/testkit/remotetest"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// player plays one scene, in a folder of its own.
type player struct {
	name    string
	engine  testenv.Engine
	isPlain bool
	program string
	dir     string
	env     environ.Env
	service *remotetest.Service

	backend *testenv.HTTPBackend
	modules *moduletest.Server
	surroundings
	// typed and stopAt are for the next command.
	typed, stopAt string
	// answer is the next command's input, and printed is all that the last one printed.
	answer, printed string
	// diverged is set by a deliberate difference.
	diverged bool
	ids      ids
	// seen holds what each command left, and log all that the commands printed.
	seen []observation
	log  strings.Builder
}

func newPlayer(t *testing.T, s scene, e testenv.Engine, name string, extraEnv ...string) *player {
	p := &player{name: name, engine: e, isPlain: name == plainSide, program: e.Path(t), ids: ids{}}
	p.dir = filepath.Join(t.TempDir(), "work")
	p.env = testenv.Env(t, extraEnv...)
	hostname := ""
	if mode, ok := s.setting("service"); ok {
		p.service = remotetest.New(t, e)
		if mode == "local" {
			p.service.SetPolicy(remotetest.StateOnly)
		}
		p.env = p.service.Env(t, extraEnv...)
		hostname = p.service.Hostname()
	}
	if delay, ok := s.setting("backend"); ok {
		p.backend = slowBackend(t, delay)
	}
	if _, ok := s.setting("modules"); ok {
		p.serveModules(t)
	}
	if _, ok := s.setting("aws"); ok {
		p.env = append(p.env, testenv.AWS(t))
	}
	if _, ok := s.setting("packed"); ok {
		p.env = p.env.With("TF_CLI_CONFIG_FILE", packedMirror(t))
	}
	if !p.isPlain {
		p.program = "tfrun"
	}
	p.env = p.env.With("WORK", p.dir).With("ENGINE", e.Path(t)).With("TF", p.program).With("MIRROR", testenv.Mirror()).With("SERVICE", hostname)
	if _, ok := s.setting("unnamed"); ok {
		var path []string
		for _, installed := range newestFirst(testenv.Installed) {
			path = append(path, filepath.Dir(installed.Path(t)))
		}
		p.env = p.env.With("PATH", strings.Join(append(path, p.env.Get("PATH")), string(os.PathListSeparator)))
	} else {
		p.env = p.env.With("TFRUN_ENGINE", e.Path(t))
	}
	for _, f := range s.files {
		testenv.Write(t, p.dir, f.Name, strings.NewReplacer("$BACKEND", p.backendURL(), "$SERVICE", hostname, "$MODULES", p.modulesHost(), "$WORK", p.dir).Replace(string(f.Data)))
	}
	return p
}

func (p *player) play(s scene) error {
	for _, line := range s.script {
		if err := p.playLine(line); err != nil {
			return fmt.Errorf("%s: `%s`: %w\n%s", p.name, line, err, p.printed)
		}
	}
	return nil
}

func (p *player) playLine(line string) error {
	if conditional, ok := strings.CutPrefix(line, "["); ok {
		conditions, rest, _ := strings.Cut(conditional, "] ")
		if !matches(p.engine, conditions) {
			return nil
		}
		line = rest
	}
	word, rest, _ := strings.Cut(line, " ")
	switch word {
	case "", "#", "on", "service", "unnamed", "packed", "backend", "aws", "modules":
	case "publish":
		return p.publish(rest)
	case "downloads":
		return p.checkDownloads(rest)
	case "type":
		p.typed = rest + "\n"
	case "stop":
		p.stopAt = filepath.Join(p.dir, rest)
	case "wrap":
		script := filepath.Join(p.dir, rest)
		p.env = p.env.With("TFRUN_ENGINE", script)
		if p.isPlain {
			p.program = script
		}
		return os.Chmod(script, 0o755)
	case "env":
		name, value, _ := strings.Cut(rest, "=")
		p.env = p.env.With(name, os.Expand(value, p.env.Get))
	case "answer":
		p.answer = rest + "\n"
	case "says":
		if !strings.Contains(p.printed, rest) {
			return fmt.Errorf("the command did not print that")
		}
	case "$":
		_, err := p.run(0, "sh", "-ec", rest)
		return err
	case "plain":
		if p.isPlain || p.takesTurns {
			status, rest, _ := strings.Cut(rest, " ")
			_, _, err := p.command(status, rest)
			return err
		}
	default:
		defer p.nextTurn()()
		args, stdout, err := p.command(word, rest)
		if err != nil || p.diverged {
			return err
		}
		subcommand := max(slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") }), 0)
		seen, err := p.observe(rest, args[subcommand:], word == "0", stdout)
		p.seen = append(p.seen, seen)
		return err
	}
	return nil
}

// command runs the player's program, which must end with its one of the statuses.
func (p *player) command(statuses, line string) (args []string, stdout string, err error) {
	want, ofTfrun, deliberate := strings.Cut(statuses, "/")
	if deliberate && !p.isPlain {
		want = ofTfrun
	}
	p.diverged = p.diverged || deliberate
	status, err := strconv.Atoi(want)
	if err != nil {
		return nil, "", err
	}
	args, err = shellwords.Parse(line)
	if err != nil {
		return nil, "", err
	}
	stdout, err = p.run(status, p.program, args...)
	return args, stdout, err
}

func (p *player) run(wantStatus int, program string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = p.dir, p.env, strings.NewReader(p.answer), &stdout, &stderr
	if err := p.runInSurroundings(cmd); cmd.ProcessState == nil {
		return "", err
	}
	p.answer = ""
	p.printed = colour.ReplaceAllString(stdout.String()+stderr.String(), "")
	fmt.Fprintf(&p.log, "> %s\n%s", strings.Join(args, " "), p.printed)
	if status := cmd.ProcessState.ExitCode(); status != wantStatus {
		return "", fmt.Errorf("the exit status is %d, want %d", status, wantStatus)
	}
	return colour.ReplaceAllString(stdout.String(), ""), nil
}
