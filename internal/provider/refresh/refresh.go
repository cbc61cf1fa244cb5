// Package refresh decides which objects a minimal refresh reads from the cloud.
//
// The engine reads an object before it plans it, so which will change is not known
// in time. A plan is therefore made in passes. Each answers the reads from the
// prior state, but for the objects that an earlier pass would have changed. The
// pass that changes no object which it did not read is the plan.
package refresh

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Object stands for an object of the state. A provider is told no address, so an
// object is known by its type and those of its top-level attributes that are text.
// Objects that agree in these are all read when one is.
type Object struct {
	Type  string
	Texts map[string]string
	// Ages says that it has an attribute that [TellsOfAge]. Such an object is always read.
	Ages bool
}

var agingAttribute = regexp.MustCompile(`expir|rotat|renew|not_after|valid_until|validity|end_date`)

// TellsOfAge reports whether an attribute's name shows that its object runs out with time. Providers notice that when they read it.
func TellsOfAge(attribute string) bool { return agingAttribute.MatchString(attribute) }

// AlwaysRead reports whether the provider at the address has no cloud, so that a read costs nothing.
func AlwaysRead(provider string) bool {
	_, name, _ := strings.Cut(provider, "/")
	return slices.Contains([]string{"hashicorp/time", "hashicorp/tls", "hashicorp/local", "hashicorp/archive"}, name)
}

// set holds objects by type and id, which nearly always tell them apart.
type set map[[2]string][]Object

func (o Object) key() [2]string { return [2]string{o.Type, o.Texts["id"]} }

func (s set) add(o Object) { s[o.key()] = append(s[o.key()], o) }

// mayHave reports whether some member has no text that differs from o's. Either
// side may lack some, as the state and the protocol do not spell all values alike.
func (s set) mayHave(o Object) bool {
	return slices.ContainsFunc(s[o.key()], func(member Object) bool {
		for name, text := range member.Texts {
			if other, has := o.Texts[name]; has && other != text {
				return false
			}
		}
		return true
	})
}

// Minimal is one plan's minimal refresh. It is safe for concurrent use.
type Minimal struct {
	mu     sync.Mutex
	wanted set
	// earlier holds the providers' answers in earlier passes, most of whose calls come again.
	earlier map[string][]byte
	// The rest is of the current pass.
	providers     []string
	read, skipped set
	answers       map[string][]byte
}

// NewMinimal returns a refresh that wants nothing read yet.
func NewMinimal() *Minimal { return &Minimal{wanted: set{}, earlier: map[string][]byte{}} }

// BeginPass forgets what the last pass read.
func (m *Minimal) BeginPass() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.providers = nil
	m.read, m.skipped = set{}, set{}
	maps.Copy(m.earlier, m.answers)
	m.answers = map[string][]byte{}
}

// Remember keeps a provider's answer to a call that reads no object, for later passes.
func (m *Minimal) Remember(call string, answer []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.answers[call] = answer
}

// Recall returns the answer that an earlier pass got.
func (m *Minimal) Recall(call string) (answer []byte, found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	answer, found = m.earlier[call]
	return answer, found
}

// Serve says that this pass puts the provider's reads to [Minimal.Skip].
func (m *Minimal) Serve(provider string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.providers = append(m.providers, provider)
}

// Served lists the addresses of those providers. The engine reads all the objects of any other.
func (m *Minimal) Served() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.providers)
}

// Want has the object read from now on.
func (m *Minimal) Want(o Object) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.wanted.add(o)
}

// Skip reports whether a read of the object is to be answered from the prior state.
func (m *Minimal) Skip(o Object) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if o.Ages || m.wanted.mayHave(o) {
		return false
	}
	m.skipped.add(o)
	return true
}

// Found records an object as a read from the cloud gave it.
func (m *Minimal) Found(o Object) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.read.add(o)
}

// SkippedAny reports whether this pass answered any read from the prior state.
func (m *Minimal) SkippedAny() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.skipped) > 0
}

// Freshness is what a pass knows of an object in its plan.
type Freshness int

// The kinds of freshness.
const (
	// Unseen means that the object fits no read of the pass.
	Unseen Freshness = iota
	Stale
	Fresh
)

// Freshness judges an object of the plan's prior state. In doubt it is stale.
func (m *Minimal) Freshness(o Object) Freshness {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.skipped.mayHave(o):
		return Stale
	case m.read.mayHave(o):
		return Fresh
	}
	return Unseen
}
