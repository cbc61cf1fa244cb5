package broker

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/statedir"
)

// People put the cache where many can read it, such as in a CI system's. So no entry's name may
// rest on a secret, unless it is keyed with a key that lives elsewhere. Another machine has another
// key, and so an entry is named by what is plainly public wherever that is enough.

// Key returns the key for entries that rest on secrets: TFRUN_CACHE_KEY, or else the one in the user's state folder.
func Key(env environ.Env) string {
	if key := env.Get("TFRUN_CACHE_KEY"); key != "" {
		return key
	}
	dir, _, err := statedir.Find(env, "")
	if err != nil || os.MkdirAll(dir, 0o700) != nil {
		return keyOfProcess()
	}
	path := filepath.Join(dir, "cache-key")
	if key, _ := os.ReadFile(path); len(key) > 0 {
		return string(key)
	}
	// Processes that race here each keep their own key, and lose one run's entries.
	key := rand.Text()
	if os.WriteFile(path, []byte(key), 0o600) != nil {
		return keyOfProcess()
	}
	return key
}

var keyOfProcess = sync.OnceValue(rand.Text)

var (
	credentialName = regexp.MustCompile(`(?i)(token|secret|passw(or)?d|passphrase|(^|_)key|key_id|expiration|credentials)$`)
	publicName     = regexp.MustCompile(`(?i)(^|_)(regions?|zone|location|project|profile|environment|arn|ids?|names?|tags|labels|endpoints?|url|host|proxy|` +
		`files?|path|dir|home|mode|duration|version|scopes|context|lang|all|ctype|term|tz|shell|logname|gogc|bundle|stage|os|arch|branch)$`)
	switchValue = regexp.MustCompile(`(?i)^(|true|false|yes|no|on|off|\d)$`)
)

// standIn gives what stands for a variable's value, or a setting's, in an entry's name. The names lead to it, the innermost last.
// A credential counts only as being there: one that is no good shows when the provider is configured.
func (c *cache) standIn(value string, names ...string) string {
	address, _ := url.Parse(value)
	mayHoldSecret := address != nil && (address.User != nil || address.RawQuery != "") || strings.Contains(value, "@") && strings.Contains(value, ":")
	switch {
	case switchValue.MatchString(value):
		return value
	case credentialName.MatchString(names[len(names)-1]):
		return "a credential"
	case !mayHoldSecret && slices.ContainsFunc(names, publicName.MatchString):
		return value
	}
	return c.secretName("value", value)
}

// withStandIns lists a provider's decoded configuration, with a stand-in for each text.
func (c *cache) withStandIns(node any, names ...string) (parts []string) {
	switch node := node.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(node)) {
			parts = append(append(parts, name+"="), c.withStandIns(node[name], append(slices.Clip(names), name)...)...)
		}
		return append(parts, "}")
	case []any:
		for _, item := range node {
			parts = append(parts, c.withStandIns(item, names...)...)
		}
		return append(parts, "]")
	case string:
		return []string{"text", c.standIn(node, names...)}
	case []byte: // the type of a value that may have any
		return []string{string(node)}
	}
	return []string{fmt.Sprintf("%T %[1]v", node)}
}
