package minimal

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// object stands for an object of the state. A provider is told no address, so an
// object is known by its type and those of its top-level attributes that are text.
// Objects that agree in these are all read when one is.
type object struct {
	Type string
	// Texts are [shortened].
	Texts map[string]string
	// Ages says that it has an attribute that [tellsOfAge]. Such an object is always read.
	Ages bool
}

// shortened stands for a text where it is only compared.
func shortened(text string) string {
	if len(text) < 2*sha256.Size {
		return text
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
}

var agingAttribute = regexp.MustCompile(`expir|rotat|renew|not_after|valid_until|validity|end_date`)

// tellsOfAge reports whether an attribute's name shows that its object runs out with time. Providers notice that when they read it.
func tellsOfAge(attribute string) bool { return agingAttribute.MatchString(attribute) }

// alwaysRead reports whether the provider at the address has no cloud, so that a read costs nothing.
func alwaysRead(provider string) bool {
	_, name, _ := strings.Cut(provider, "/")
	return slices.Contains([]string{"hashicorp/time", "hashicorp/tls", "hashicorp/local", "hashicorp/archive"}, name)
}

// set holds objects by type and id, which nearly always tell them apart.
type set map[[2]string][]object

func (o object) key() [2]string { return [2]string{o.Type, o.Texts["id"]} }

func (s set) add(o object) { s[o.key()] = append(s[o.key()], o) }

// mayHave reports whether some member has no text that differs from o's. Either
// side may lack some, as the state and the protocol do not spell all values alike.
func (s set) mayHave(o object) bool {
	return slices.ContainsFunc(s[o.key()], func(member object) bool {
		for name, text := range member.Texts {
			if other, has := o.Texts[name]; has && other != text {
				return false
			}
		}
		return true
	})
}

// reads is what the passes of one plan have read, and are to read. It is safe for concurrent use.
type reads struct {
	mu     sync.Mutex
	wanted set
	// earlier holds the providers' answers in earlier passes, most of whose calls come again.
	earlier map[string][]byte
	// remembered is the size of all the answers that have been kept.
	remembered int
	// The rest is of the current pass.

	read, skipped set
	answers       map[string][]byte
}

// newReads wants nothing read yet.
func newReads() *reads { return &reads{wanted: set{}, earlier: map[string][]byte{}} }

// beginPass forgets what the last pass read.
func (m *reads) beginPass() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.read, m.skipped = set{}, set{}
	maps.Copy(m.earlier, m.answers)
	m.answers = map[string][]byte{}
}

// mostRemembered bounds the memory that saves time. The answers about an object are larger than its state.
const mostRemembered = 16 << 20

// remember keeps a provider's answer to a call that reads no object, for later passes.
func (m *reads) remember(call string, answer []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.remembered+len(answer) <= mostRemembered {
		m.answers[call] = answer
		m.remembered += len(answer)
	}
}

// recall returns the answer that an earlier pass got.
func (m *reads) recall(call string) (answer []byte, found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	answer, found = m.earlier[call]
	return answer, found
}

// want has the object read from now on.
func (m *reads) want(o object) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.wanted.add(o)
}

// skip reports whether a read of the object is to be answered from the prior state.
func (m *reads) skip(o object) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if o.Ages || m.wanted.mayHave(o) {
		return false
	}
	m.skipped.add(o)
	return true
}

// found records an object as a read from the cloud gave it.
func (m *reads) found(o object) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.read.add(o)
}

// skippedAny reports whether this pass answered any read from the prior state.
func (m *reads) skippedAny() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.skipped) > 0
}

// freshness is what a pass knows of an object in its plan.
type freshness int

// The kinds of freshness.
const (
	// unseen means that the object fits no read of the pass.
	unseen freshness = iota
	isStale
	isFresh
)

// freshness judges an object of the plan's prior state. In doubt it is stale.
func (m *reads) freshness(o object) freshness {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.skipped.mayHave(o):
		return isStale
	case m.read.mayHave(o):
		return isFresh
	}
	return unseen
}
