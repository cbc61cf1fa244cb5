package sameanswer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/project/config"
)

// observation is what a command left, without what must differ between two plays.
type observation struct {
	command string
	// facts holds the description of each file by its path, and these: "<stdout>" is
	// a whole document or a plan's headlines, and "<runs>" and "<state>" are the service's.
	facts map[string]string
	// warnings must all be given by tfrun too, which may add its own.
	warnings []string
}

var (
	colour    = regexp.MustCompile(`\x1b\[[0-9;]*m`)
	headline  = regexp.MustCompile(`(?m)^ *# \S.* (will be|must be|has moved|will no longer|is tainted).*|^Plan: \d.*|^Changes to Outputs:`)
	warning   = regexp.MustCompile(`(?m)Warning: (.*\S)`)
	timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)
	randomID  = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|"\d{12,19}"`)
	// inAnyOrder lists the commands that print the same lines in any order, but for their layout.
	inAnyOrder  = []string{"test", "query", "import", "refresh", "providers"}
	layout      = regexp.MustCompile(` after \d+s|[├└]`)
	datedBackup = regexp.MustCompile(`\.\d+\.backup$`)
	documents   = []string{"output", "show", "state", "workspace", "providers", "console", "graph"}
)

// ids numbers random ids by their first appearance, so that an object that was
// replaced still differs from one that was kept.
type ids map[string]int

func (known ids) number(id string) string {
	if known[id] == 0 {
		known[id] = len(known) + 1
	}
	return fmt.Sprintf("<id %d>", known[id])
}

// observe takes the command's line, and its arguments from the subcommand on.
func (p *player) observe(line string, args []string, succeeded bool, stdout string) (observation, error) {
	seen := observation{command: line, facts: map[string]string{}}
	isJSON := slices.Contains(args, "-json")
	switch {
	case slices.Contains(inAnyOrder, args[0]) && !isJSON:
		lines := strings.Split(layout.ReplaceAllString(p.normal([]byte(stdout)), ""), "\n")
		seen.facts["<stdout>"] = strings.Join(slices.Sorted(slices.Values(lines)), "\n")
	case succeeded && slices.Contains(documents, args[0]), args[0] == "validate" && isJSON:
		seen.facts["<stdout>"] = p.normal([]byte(stdout))
	case args[0] == "plan" && !isJSON:
		headlines := headline.FindAllString(stdout, -1)
		seen.facts["<stdout>"] = strings.Join(slices.Sorted(slices.Values(headlines)), "\n")
	}
	for _, match := range warning.FindAllStringSubmatch(p.printed, -1) {
		seen.warnings = append(seen.warnings, match[1])
	}
	if p.service != nil {
		seen.facts["<runs>"] = strings.Join(p.service.Statuses(), "\n")
		seen.facts["<state>"] = p.normal(p.service.State())
	}
	if p.backend != nil {
		seen.facts["<state>"] = p.normal(p.backend.State())
		seen.facts["<locked>"] = fmt.Sprint(p.backend.Lock() != nil)
	}
	err := fs.WalkDir(os.DirFS(p.dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		// Runs take turns at init by locking the data directory, so tfrun makes one even if it stays empty.
		if inside, _ := os.ReadDir(filepath.Join(p.dir, path)); entry.Name() == ".terraform" && len(inside) == 0 {
			return nil
		}
		// OpenTofu leaves the empty file that it locked to install a provider. tfrun links a known one itself.
		if strings.Contains(path, "/providers/") && strings.HasSuffix(path, ".lock") {
			return nil
		}
		// An edit names its backup by the second, and git keeps times.
		if datedBackup.MatchString(path) || strings.Contains(path, "/.git/") {
			return nil
		}
		seen.facts[path], err = p.describe(path, entry)
		return err
	})
	return seen, err
}

// describe gives a file's mode and content.
func (p *player) describe(path string, entry fs.DirEntry) (string, error) {
	info, err := entry.Info()
	if err != nil {
		return "", err
	}
	full := filepath.Join(p.dir, path)
	switch {
	case entry.Type() == fs.ModeSymlink:
		target, err := os.Readlink(full)
		return "a link to " + p.normal([]byte(target)), err
	case strings.Contains(path, "terraform.tfstate.d") && entry.IsDir():
		return "a folder of states", nil // whose modes tfrun narrows, as it does those of states and plans
	case entry.Name() == "modules.json": // whose records are in no order
		text, err := os.ReadFile(full)
		return info.Mode().String() + p.normal(config.ParseManifest(text).Text()), err
	case entry.IsDir(), strings.HasPrefix(entry.Name(), "terraform-provider-"):
		return info.Mode().String(), nil
	}
	content, err := os.ReadFile(full)
	switch {
	case bytes.HasPrefix(content, []byte("PK")):
		return "a plan", err // which `show -json` compares
	case bytes.Contains(content, []byte(`"encrypted_data"`)):
		return "encrypted", err
	case strings.Contains(entry.Name(), ".tfstate"), bytes.Contains(content, []byte(`"remote_plan_format"`)):
		return p.normal(content), err
	}
	return info.Mode().String() + "\n" + p.normal(content), err
}

// normal removes from a text what depends on time, place and chance.
func (p *player) normal(content []byte) string {
	var document map[string]any
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.UseNumber()
	if json.Valid(content) && decoder.Decode(&document) == nil {
		// The serial counts writes, which the engine makes by the clock.
		delete(document, "serial")
		// These lists are in no order.
		for _, name := range []string{"check_results", "relevant_attributes"} {
			list, _ := document[name].([]any)
			slices.SortFunc(list, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		}
		if backend, ok := document["backend"].(map[string]any); ok && (p.service != nil || p.backend != nil) {
			delete(backend, "hash") // of the service's address too
		}
		content, _ = json.MarshalIndent(document, "", " ") // it has just been decoded
	}
	text := strings.NewReplacer(p.backendURL(), "$BACKEND", p.modulesHost(), "$MODULES", p.dir, "$WORK", p.env.Get("HOME"), "$HOME").Replace(string(content))
	if p.service != nil {
		text = strings.ReplaceAll(text, p.service.Hostname(), "$SERVICE")
	}
	return randomID.ReplaceAllStringFunc(timestamp.ReplaceAllString(text, "<time>"), p.ids.number)
}
