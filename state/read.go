package state

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// Why a file cannot be read as a state. Errors from [Read] wrap one of these, or the reader's own.
var (
	// ErrEmpty is also what `state pull` gives before the first apply.
	ErrEmpty       = errors.New("the state is empty")
	ErrTruncated   = errors.New("the state is truncated")
	ErrEncrypted   = errors.New("the state is encrypted")
	ErrNewerFormat = errors.New("the state's format is newer than tfrun knows")
	ErrNotState    = errors.New("this is not a state file")
	ErrDamaged     = errors.New("the state is damaged")
	ErrTooLarge    = errors.New("the state is too large")
)

const (
	newestFormat = 4
	maxStateSize = 1 << 30
)

var errPastLimit = fmt.Errorf("%w: the limit is 1 GiB", ErrTooLarge)

// ReadFile reads the state file at path, as [Read] does. It takes no lock and never changes the file.
func ReadFile(path string) (*State, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	if info, err := f.Stat(); err == nil && info.Size() > maxStateSize {
		return nil, fmt.Errorf("%s: %w", path, errPastLimit)
	}
	s, err := Read(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

// Read reads a state of format 1 to 4, in UTF-8 or, after a byte order mark, UTF-16. It holds one instance of the
// input at a time, and refuses more than 1 GiB or 10,000 levels of nesting.
func Read(r io.Reader) (*State, error) {
	limited := &io.LimitedReader{R: r, N: maxStateSize + 1}
	raw := bufio.NewReaderSize(limited, 64<<10)
	if err := refuseBinary(raw); err != nil {
		return nil, err
	}
	rd := &reader{
		dec:          json.NewDecoder(transform.NewReader(textfile.NewReader(raw), encoding.UTF8Validator)),
		state:        &State{Outputs: map[string]Value{}},
		seen:         map[string]bool{},
		resources:    map[Address]*Resource{},
		modules:      map[string]ModulePath{},
		providers:    map[string]*Provider{},
		addresses:    map[string]Address{},
		dependencies: map[string][]Address{},
	}
	err := rd.document()
	if limited.N == 0 {
		return nil, errPastLimit
	}
	if err != nil {
		return nil, rd.explain(err)
	}
	if err := rd.finish(); err != nil {
		return nil, err
	}
	return rd.state, nil
}

// refuseBinary names the files that people mistake for a state and that are not JSON.
func refuseBinary(r *bufio.Reader) error {
	head, err := r.Peek(8)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case bytes.HasPrefix(head, []byte("PK\x03\x04")), bytes.HasPrefix(head, []byte("tfplan")):
		return fmt.Errorf("%w: it is a saved plan, or another zip archive", ErrNotState)
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return fmt.Errorf("%w: it is compressed with gzip; unpack it first", ErrNotState)
	case bytes.HasPrefix(head, []byte("tfstate")):
		return fmt.Errorf("%w: it is in the binary form of Terraform 0.2; convert it with Terraform 0.6.16", ErrNotState)
	case bytes.HasPrefix(head, []byte("{\x00")), bytes.HasPrefix(head, []byte("\x00{")):
		return fmt.Errorf("%w: it is UTF-16 with no byte order mark; save it as UTF-8", ErrNotState)
	}
	return nil
}

// reader holds one Read. Its caches let instances share what they repeat.
type reader struct {
	dec   *json.Decoder
	state *State
	// seen holds the top-level keys.
	seen   map[string]bool
	opened bool

	resources    map[Address]*Resource
	modules      map[string]ModulePath
	providers    map[string]*Provider
	addresses    map[string]Address
	dependencies map[string][]Address
}

func (r *reader) document() error {
	first, err := r.dec.Token()
	if err != nil {
		return err
	}
	if first != json.Delim('{') {
		return fmt.Errorf("%w: it is not a JSON object", ErrNotState)
	}
	r.opened = true
	if err := r.members(r.topLevel); err != nil {
		return err
	}
	if _, err := r.dec.Token(); !errors.Is(err, io.EOF) {
		var syntax *json.SyntaxError
		if err != nil && !errors.As(err, &syntax) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		if err := r.identify(); err != nil {
			return err
		}
		return damaged("more text follows its end, at byte %d", r.dec.InputOffset())
	}
	return r.identify()
}

func (r *reader) topLevel(key string) error {
	if r.seen[key] {
		return damaged("it has %.40q twice", key)
	}
	r.seen[key] = true
	switch key {
	case "version":
		var raw json.RawMessage
		if err := r.dec.Decode(&raw); err != nil {
			return err
		}
		if json.Unmarshal(raw, &r.state.FormatVersion) != nil || r.state.FormatVersion < 1 {
			return fmt.Errorf(`%w: its "version" is not the number of a state format`, ErrNotState)
		}
		if r.state.FormatVersion > newestFormat {
			return fmt.Errorf("%w: it is format %d, and tfrun reads 1 to %d; upgrade tfrun", ErrNewerFormat, r.state.FormatVersion, newestFormat)
		}
		return nil
	case "terraform_version":
		return r.dec.Decode(&r.state.EngineVersion)
	case "lineage":
		return r.dec.Decode(&r.state.Lineage)
	case "serial":
		return r.dec.Decode(&r.state.Serial)
	case "outputs":
		return r.object(func(name string) error { return r.output(name, r.state.Outputs) })
	case "resources":
		return r.array(r.resource)
	case "modules":
		return r.array(r.legacyModule)
	case "encrypted_data", "encryption_version":
		return fmt.Errorf("%w by OpenTofu (or it is an encrypted plan); read it through its folder, where the engine has the key", ErrEncrypted)
	case "planned_values", "resource_changes":
		return fmt.Errorf("%w: it is a plan, as `show -json` prints it", ErrNotState)
	}
	return r.skip()
}

// identify refuses well-formed JSON that would otherwise read as a state with nothing in it.
func (r *reader) identify() error {
	version := r.state.FormatVersion
	switch {
	case r.seen["format_version"] && version == 0:
		return fmt.Errorf("%w: it is the output of `show -json`; use that of `state pull`", ErrNotState)
	case version == 0:
		return fmt.Errorf(`%w: it has no "version"`, ErrNotState)
	case (r.seen["backend"] || r.seen["remote"]) && len(r.resources)+len(r.state.Outputs) == 0:
		return fmt.Errorf("%w: it only records which backend holds the state, as .terraform/terraform.tfstate does; read the state through its folder", ErrNotState)
	case version == newestFormat && r.seen["modules"], version < newestFormat && r.seen["resources"]:
		return damaged("it claims format %d, but is laid out as another", version)
	}
	return nil
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// explain turns the decoder's errors into their cause.
func (r *reader) explain(err error) error {
	var syntax *json.SyntaxError
	var mistyped *json.UnmarshalTypeError
	ended := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	switch {
	case errors.Is(err, io.EOF) && !r.opened:
		return ErrEmpty
	case !r.opened && (ended || errors.As(err, &syntax) || errors.As(err, &mistyped) || errors.Is(err, encoding.ErrInvalidUTF8)):
		return fmt.Errorf("%w: it is not JSON", ErrNotState)
	case ended:
		return fmt.Errorf("%w: it ends in the middle of its JSON; use a backup, or the backend's previous version", ErrTruncated)
	case errors.Is(err, encoding.ErrInvalidUTF8):
		return damaged("it is truncated inside a character, or is neither UTF-8 nor UTF-16, after byte %d", r.dec.InputOffset())
	case errors.As(err, &syntax):
		return damaged("invalid JSON after byte %d: %v", r.dec.InputOffset(), syntax)
	case errors.As(err, &mistyped):
		return damaged("a value before byte %d has the wrong type (%.40s) for its place %s", r.dec.InputOffset(), mistyped.Value, mistyped.Field)
	}
	return err
}

// finish sorts what was read, and refuses an address that stands twice.
func (r *reader) finish() error {
	s := r.state
	slices.SortFunc(s.Resources, func(a, b *Resource) int { return a.Address.Compare(b.Address) })
	unrecorded := !recordsSchemaMarks(s.EngineVersion)
	for _, res := range s.Resources {
		slices.SortFunc(res.Instances, compareInstances)
		for i, inst := range res.Instances {
			if i > 0 && compareInstances(res.Instances[i-1], inst) == 0 {
				return damaged("it holds %s twice", inst.Address)
			}
			inst.Attributes.sensitive = maskedPaths(inst, unrecorded)
		}
	}
	return nil
}

// add files instances, which have only their keys so far, under the resource at addr.
func (r *reader) add(addr Address, instances []*Instance) {
	res := r.resources[addr]
	if res == nil {
		res = &Resource{Address: addr}
		r.resources[addr] = res
		r.state.Resources = append(r.state.Resources, res)
	}
	for _, inst := range instances {
		key := inst.Address.Key
		inst.Address = addr
		inst.Address.Key = key
	}
	res.Instances = append(res.Instances, instances...)
}

func (r *reader) provider(s string) (*Provider, error) {
	if p := r.providers[s]; p != nil {
		return p, nil
	}
	p, err := parseProvider(s)
	if err != nil {
		return nil, damaged("%v", err)
	}
	r.providers[s] = p
	return p, nil
}

func (r *reader) output(name string, into map[string]Value) error {
	var raw json.RawMessage
	if err := r.dec.Decode(&raw); err != nil {
		return err
	}
	// Format 1 has bare strings.
	out := struct {
		Value     json.RawMessage `json:"value"`
		Sensitive bool            `json:"sensitive"`
	}{}
	if raw[0] != '{' {
		out.Value = raw
	} else if err := json.Unmarshal(raw, &out); err != nil {
		return err
	}
	v := Value{raw: compact(out.Value)}
	if out.Sensitive {
		v.sensitive = []Path{{}}
	}
	into[name] = v
	return nil
}
