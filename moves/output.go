package moves

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/internal/atomicfile"
	"github.com/tfrun-sdk/tfrun/internal/environ"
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

// writeBlocks never replaces a file: the blocks of an earlier run may not have been applied everywhere.
func writeBlocks(dir, text string) (name string, err error) {
	exists := func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err == nil
	}
	name = "moved"
	// OpenTofu passes over x.tf where there is an x.tofu.
	for n := 2; exists(name+".tf") || exists(name+".tofu"); n++ {
		name = fmt.Sprint("moved_", n)
	}
	if err := atomicfile.Write(filepath.Join(dir, name+".tf"), []byte(text), 0o644); err != nil {
		return "", err
	}
	return name + ".tf", nil
}

// commandLine names the workspace and the state file that were rehearsed, so the command cannot reach another.
func (r *rehearsal) commandLine(m Move) string {
	env := environ.Env(r.host.Env)
	program := r.engineName()
	if named := cmp.Or(r.host.Engine, env.Get("TFRUN_ENGINE")); filepath.Base(named) != named && named != "" {
		program, _ = filepath.Abs(named)
	}
	words := []string{shellQuote(program), "state", "mv"}
	if r.workspace != backend.DefaultWorkspace || r.selected != backend.DefaultWorkspace {
		words[0] = "TF_WORKSPACE=" + shellQuote(r.workspace) + " " + words[0]
	}
	if r.args.StatePath != "" {
		words = append(words, shellQuote("-state="+r.args.StatePath))
	}
	return strings.Join(append(words, shellQuote(m.From.String()), shellQuote(m.To.String())), " ")
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

func shellQuote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
