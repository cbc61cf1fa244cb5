package moves

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// linesPerBlock counts the blank line after a block too.
const linesPerBlock = 5

func blocksText(moves []Move) string {
	blocks := make([]string, len(moves))
	for i, m := range moves {
		blocks[i] = fmt.Sprintf("moved {\n  from = %s\n  to   = %s\n}\n", m.From, m.To)
	}
	return strings.Join(blocks, "\n")
}

// writeNewFile never replaces a file: the blocks of an earlier run may not have been applied everywhere.
func writeNewFile(dir, stem, text string) (name string, err error) {
	name = stem
	// OpenTofu passes over x.tf where there is an x.tofu.
	for n := 2; files.Exists(filepath.Join(dir, name+".tf")) || files.Exists(filepath.Join(dir, name+".tofu")); n++ {
		name = fmt.Sprint(stem, "_", n)
	}
	if err := files.Replace(filepath.Join(dir, name+".tf"), []byte(text), 0o644); err != nil {
		return "", err
	}
	return name + ".tf", nil
}

// commandLine names the workspace and the state file that were rehearsed, so the command cannot reach another.
func commandLine(r *rehearsal, m Move) string {
	env := environ.Env(r.host.Env)
	program := r.engineName()
	if named := cmp.Or(r.host.Engine, env.Get("TFRUN_ENGINE")); filepath.Base(named) != named && named != "" {
		program, _ = filepath.Abs(named)
	}
	line := shellQuote(program)
	if r.workspace != engine.DefaultWorkspace || r.selected != engine.DefaultWorkspace {
		line = engine.EnvWorkspace + "=" + shellQuote(r.workspace) + " " + line
	}
	if dataDir := engine.DataDir(environ.Or(r.real.Env)); dataDir != engine.DataDir(environ.Or(r.given.Env)) {
		line = engine.EnvDataDir + "=" + shellQuote(dataDir) + " " + line
	}
	for _, arg := range engine.StateMoveArgs(r.args.StatePath, m.From.String(), m.To.String()) {
		line += " " + shellQuote(arg)
	}
	return line
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

func shellQuote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
