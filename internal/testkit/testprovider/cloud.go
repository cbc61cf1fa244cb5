package testprovider

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// Op is something the provider does to an object.
type Op string

// The operations that a [Cloud] can disturb.
const (
	Plan   Op = "plan"
	Create Op = "create"
	Read   Op = "read"
	Update Op = "update"
	Delete Op = "delete"
)

// Cloud is the folder that holds the provider's objects and its orders. It is
// plain files, so it works across processes and from a script:
//
//	object.NAME      the object's value
//	fail.OP.NAME     OP fails, with the file's text as the detail
//	spoil.OP.NAME    a create or an update is carried out, and then fails
//	crash.OP.NAME OP panics
//	stall.OP.NAME    OP waits until this file is gone, or the engine stops it
//	stalled.OP.NAME  written by the provider when it starts to wait
type Cloud string

func (c Cloud) object(name string) string {
	return filepath.Join(string(c), "object."+url.QueryEscape(name))
}

func (c Cloud) order(kind string, op Op, name string) string {
	return filepath.Join(string(c), kind+"."+string(op)+"."+url.QueryEscape(name))
}

func (c Cloud) write(path, text string) error {
	if err := os.MkdirAll(string(c), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o600)
}

// Get returns an object's value. The error is [os.ErrNotExist] when there is none.
func (c Cloud) Get(name string) (string, error) {
	value, err := os.ReadFile(c.object(name))
	return string(value), err
}

// Put creates or changes an object behind the engine's back, which is drift.
func (c Cloud) Put(name, value string) error { return c.write(c.object(name), value) }

// Remove deletes an object behind the engine's back.
func (c Cloud) Remove(name string) error { return os.RemoveAll(c.object(name)) }

// Fail makes op on the named object fail with detail, until [Cloud.Heal].
func (c Cloud) Fail(op Op, name, detail string) error {
	return c.write(c.order("fail", op, name), detail)
}

// Spoil makes a create or an update of the named object fail after it has been carried out, until [Cloud.Heal].
func (c Cloud) Spoil(op Op, name string) error { return c.write(c.order("spoil", op, name), "") }

// Crash makes op on the named object panic, until [Cloud.Heal].
func (c Cloud) Crash(op Op, name string) error { return c.write(c.order("crash", op, name), "") }

// Stall makes op on the named object wait, until [Cloud.Heal].
func (c Cloud) Stall(op Op, name string) error { return c.write(c.order("stall", op, name), "") }

// AwaitStall returns once the provider is waiting in op on the named object.
func (c Cloud) AwaitStall(ctx context.Context, op Op, name string) error {
	return poll(ctx, func() bool { return files.Exists(c.order("stalled", op, name)) })
}

// Heal withdraws every order for op on the named object.
func (c Cloud) Heal(op Op, name string) error {
	var errs []error
	for _, kind := range []string{"fail", "spoil", "crash", "stall", "stalled"} {
		errs = append(errs, os.RemoveAll(c.order(kind, op, name)))
	}
	return errors.Join(errs...)
}

// obey carries out the orders for op.
func (c Cloud) obey(ctx context.Context, op Op, name string) error {
	if stall := c.order("stall", op, name); files.Exists(stall) {
		if err := c.write(c.order("stalled", op, name), ""); err != nil {
			return err
		}
		if err := poll(ctx, func() bool { return !files.Exists(stall) }); err != nil {
			return fmt.Errorf("stopped while stalled: %w", err)
		}
	}
	if files.Exists(c.order("crash", op, name)) {
		panic("the test provider was told to crash")
	}
	if detail, err := os.ReadFile(c.order("fail", op, name)); err == nil {
		return errors.New(string(detail))
	}
	return nil
}

func poll(ctx context.Context, done func() bool) error {
	for !done() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(5 * time.Millisecond):
		}
	}
	return nil
}
