// Package oplog is the log of an apply's operations. Each change is on the disk before its provider
// gets it, and again before the engine gets the answer. With the plan, which the log holds too, that is
// enough to rebuild the state of an engine that died before it saved one.
//
// The file is lines of JSON: a header, and then entries. An encrypted entry is a base64 string.
package oplog

import (
	"bufio"
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/gofrs/flock"

	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/plans"
)

const formatVersion = 1

// KeySize is the length of a log's key.
const KeySize = 32

type header struct {
	Version int `json:"version"`
	// SealedKey is the key of the entries, as the configuration's own encryption protects it.
	SealedKey []byte `json:"sealed_key,omitempty"`
}

// entry is the plan, a call or an answer.
type entry struct {
	Plan    []byte   `json:"plan,omitempty"`
	Secrets []string `json:"secrets,omitempty"`
	// Events are those that the engine has printed since the entry before.
	Events []Event `json:"events,omitempty"`
	Number int     `json:"number,omitempty"`
	Call   *Call   `json:"call,omitempty"`
	Answer []byte  `json:"answer,omitzero"`
}

// Call is what the engine asked of a provider. It lacks the configuration, which may have
// write-only values that no file may keep. The values are in MessagePack.
type Call struct {
	Type    string       `json:"type"`
	Action  plans.Action `json:"action"`
	Prior   []byte       `json:"prior,omitempty"`
	Planned []byte       `json:"planned,omitempty"`
	// Answer is the provider's whole response, or nil if it gave none.
	Answer []byte `json:"-"`

	// These count the events that came before the call, and before its answer.
	sent, answered int
}

// Log is a log that has been read.
type Log struct {
	Plan []byte
	// Secrets are the texts among the plan's variables that the run masked.
	Secrets []string
	Events  []Event
	Calls   []*Call
}

// Create begins the log of applying a plan. The key is nil for a log in the clear.
func Create(path string, writePlan func(io.Writer) error, secrets []string, key, sealedKey []byte) error {
	opening := jsontree.Marshal(header{formatVersion, sealedKey})
	if key != nil {
		var plan bytes.Buffer
		if err := writePlan(&plan); err != nil {
			return err
		}
		first, err := encode(entry{Plan: plan.Bytes(), Secrets: secrets}, key)
		if err != nil {
			return err
		}
		return files.Replace(path, fmt.Appendf(nil, "%s\n%s", opening, first), 0o600)
	}
	// This is the same entry, without copies of a plan that may be large. Flush reports any error.
	return files.ReplaceWith(path, 0o600, func(file io.Writer) error {
		w := bufio.NewWriterSize(file, 1<<20)
		fmt.Fprintf(w, "%s\n{\"plan\":\"", opening)
		inBase64 := base64.NewEncoder(base64.StdEncoding, w)
		if err := writePlan(inBase64); err != nil {
			return err
		}
		_ = inBase64.Close()
		fmt.Fprintf(w, "\",\"secrets\":%s}\n", jsontree.Marshal(secrets))
		return w.Flush()
	})
}

func cipherFor(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func encode(e entry, key []byte) (line []byte, err error) {
	line = jsontree.Marshal(e)
	if key != nil {
		aead, err := cipherFor(key)
		if err != nil {
			return nil, err
		}
		line = jsontree.Marshal(aead.Seal(nil, nil, line, nil))
	}
	return append(line, '\n'), nil
}

func decode(line, key []byte) (e entry, err error) {
	if key != nil {
		aead, err := cipherFor(key)
		if err == nil {
			err = json.Unmarshal(line, &line)
		}
		if err == nil {
			line, err = aead.Open(nil, nil, line, nil)
		}
		if err != nil {
			return e, err
		}
	}
	return e, json.Unmarshal(line, &e)
}

// Read reads a log. For an encrypted one it has unseal open the key.
func Read(path string, unseal func(sealedKey []byte) ([]byte, error)) (*Log, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	// What follows the last line's end was being written, so nothing had acted on it.
	lines := bytes.Split(text, []byte("\n"))
	lines = lines[:len(lines)-1]
	var head header
	if len(lines) < 2 || json.Unmarshal(lines[0], &head) != nil {
		return nil, errors.New("the log of operations is damaged")
	}
	if head.Version != formatVersion {
		return nil, fmt.Errorf("the log of operations has version %d, and this tfrun reads version %d", head.Version, formatVersion)
	}
	var key []byte
	if head.SealedKey != nil {
		key, err = unseal(head.SealedKey)
		if err != nil {
			return nil, err
		}
	}
	log := &Log{}
	for i, line := range lines[1:] {
		e, err := decode(line, key)
		log.Events = append(log.Events, e.Events...)
		switch {
		case err == nil && i == 0 && e.Plan != nil:
			log.Plan = e.Plan
			log.Secrets = e.Secrets
		case err == nil && e.Call != nil && e.Number == len(log.Calls)+1:
			e.Call.sent = len(log.Events)
			log.Calls = append(log.Calls, e.Call)
		case err == nil && e.Answer != nil && e.Number >= 1 && e.Number <= len(log.Calls):
			call := log.Calls[e.Number-1]
			call.Answer = e.Answer
			call.answered = len(log.Events)
		default:
			return nil, fmt.Errorf("line %d of the log of operations is damaged", i+2)
		}
	}
	return log, nil
}

func writerLock(path string) *flock.Flock {
	return flock.New(path+".lock", flock.SetPermissions(0o600))
}

// InUse reports whether a process may still add to the log.
func InUse(path string) bool {
	if !files.Exists(path + ".lock") {
		return false
	}
	lock := writerLock(path)
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}
