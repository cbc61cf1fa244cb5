// Package storetest checks that an implementation of [store.Store] keeps the promises on which tfrun relies.
package storetest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/tfrun-sdk/tfrun/store"
)

// Check returns an error that tells of each promise that s breaks. It takes a few
// seconds, uses only new keys that begin with "storetest/", and removes them.
func Check(ctx context.Context, s store.Store) (err error) {
	for name, check := range map[string]func(trial) error{
		"ranges": ranges, "values": values, "expectations": expectations, "ages": ages, "races": races, "address": address,
	} {
		t := trial{ctx, s, "storetest/" + rand.Text() + "/"}
		if broken := errors.Join(check(t), s.Write(ctx, store.Change{Remove: []store.Range{store.Prefix(t.prefix)}})); broken != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", name, broken))
		}
	}
	return err
}

// trial is one check's part of the store.
type trial struct {
	ctx    context.Context //nolint:containedctx // it lasts for one call of Check
	store  store.Store
	prefix string
}

func (t trial) record(key, stamp string) store.Record {
	return store.Record{Key: t.prefix + key, Value: []byte(key), Stamp: stamp}
}

func (t trial) put(records ...store.Record) error {
	return t.store.Write(t.ctx, store.Change{Put: records})
}

// wantKeys requires the range to have exactly these keys.
func (t trial) wantKeys(keys store.Range, want ...string) error {
	records, err := t.store.Read(t.ctx, keys)
	var got []string
	for _, record := range records {
		got = append(got, record.Key[len(t.prefix):])
	}
	if err == nil && !slices.Equal(got, want) {
		return fmt.Errorf("%q has %q, and should have %q", keys, got, want)
	}
	return err
}

func (t trial) get(key string) (store.Record, error) {
	records, err := t.store.Read(t.ctx, store.Key(t.prefix+key))
	if err != nil || len(records) != 1 {
		return store.Record{}, errors.Join(err, fmt.Errorf("%q has %d records", key, len(records)))
	}
	return records[0], nil
}

func ranges(t trial) error {
	inOrder := []string{"%", "A", "_", "a", "a-b", "a/1", "a/2", "ab", "~"}
	for _, key := range slices.Backward(inOrder) {
		if err := t.put(t.record(key, "")); err != nil {
			return err
		}
	}
	return errors.Join(
		t.wantKeys(store.Prefix(t.prefix), inOrder...),
		t.wantKeys(store.Key(t.prefix+"a"), "a"),
		t.wantKeys(store.Range{From: t.prefix + "a/1", To: t.prefix + "ab"}, "a/1", "a/2"),
		t.store.Write(t.ctx, store.Change{Remove: []store.Range{store.Prefix(t.prefix + "a/"), store.Key(t.prefix + "%")}, Put: []store.Record{t.record("a/2", "")}}),
		t.wantKeys(store.Prefix(t.prefix), "A", "_", "a", "a-b", "a/2", "ab", "~"),
	)
}

func values(t trial) error {
	large := make([]byte, 20<<20)
	_, _ = rand.Read(large) // it never fails
	for _, value := range [][]byte{large, {0, 0xff, '\''}, nil} {
		if err := t.put(store.Record{Key: t.prefix + "a", Value: value, Stamp: "s"}); err != nil {
			return err
		}
		if got, err := t.get("a"); err != nil || !bytes.Equal(got.Value, value) || got.Stamp != "s" {
			return errors.Join(err, fmt.Errorf("a value of %d bytes, or its stamp, came back changed", len(value)))
		}
	}
	return nil
}

func expectations(t trial) error {
	a, b := t.prefix+"a", t.prefix+"b"
	if err := t.store.Write(t.ctx, store.Change{Expect: map[string]string{a: ""}, Put: []store.Record{t.record("a", "one")}}); err != nil {
		return err
	}
	for _, wrong := range []map[string]string{{a: ""}, {a: "two"}, {b: "one"}, {a: "one", b: "one"}} {
		err := t.store.Write(t.ctx, store.Change{Expect: wrong, Remove: []store.Range{store.Key(a)}, Put: []store.Record{t.record("c", "")}})
		if !errors.Is(err, store.ErrConflict) {
			return errors.Join(err, fmt.Errorf("a write that expects %q is no conflict", wrong))
		}
	}
	return errors.Join(
		t.wantKeys(store.Prefix(t.prefix), "a"),
		t.store.Write(t.ctx, store.Change{Expect: map[string]string{a: "one", b: ""}, Put: []store.Record{t.record("b", "")}}),
		t.wantKeys(store.Prefix(t.prefix), "a", "b"),
	)
}

func ages(t trial) error {
	const pause = 300 * time.Millisecond
	if err := t.put(t.record("old", ""), t.record("renewed", "")); err != nil {
		return err
	}
	time.Sleep(pause)
	putErr := t.put(t.record("renewed", ""))
	renewed, renewedErr := t.get("renewed")
	old, oldErr := t.get("old")
	if err := errors.Join(putErr, renewedErr, oldErr); err != nil {
		return err
	}
	if old.Age-renewed.Age < pause/2 || old.Age > time.Minute || renewed.Age < 0 {
		return fmt.Errorf("a record is %s old, and one that was put again %s later is %s old", old.Age, pause, renewed.Age)
	}
	return nil
}

// races has many writers count in two records at once. None may be lost, and no reader may see the two differ.
func races(t trial) error {
	const writers, each = 8, 15
	errs := make([]error, writers)
	var all sync.WaitGroup
	for i := range writers {
		all.Go(func() {
			for done := 0; done < each && (errs[i] == nil || errors.Is(errs[i], store.ErrConflict)); {
				if errs[i] = count(t); errs[i] == nil {
					done++
				}
			}
		})
	}
	all.Wait()
	last, err := t.get("a")
	if err == nil && last.Stamp != strconv.Itoa(writers*each) {
		err = fmt.Errorf("%d writes succeeded, and counted only to %s", writers*each, last.Stamp)
	}
	return errors.Join(append(errs, err)...)
}

func count(t trial) error {
	records, err := t.store.Read(t.ctx, store.Prefix(t.prefix))
	if err != nil {
		return err
	}
	var stamp string
	if len(records) > 0 {
		stamp = records[0].Stamp
		if len(records) != 2 || records[1].Stamp != stamp {
			return errors.New("a read saw half of a write")
		}
	}
	number, _ := strconv.Atoi(stamp) // no record is zero
	next := strconv.Itoa(number + 1)
	return t.store.Write(t.ctx, store.Change{Expect: map[string]string{t.prefix + "a": stamp}, Put: []store.Record{t.record("a", next), t.record("b", next)}})
}

func address(t trial) error {
	if err := t.put(t.record("a", "")); err != nil {
		return err
	}
	again, err := store.Open(t.store.Address())
	if err != nil {
		return err
	}
	if closer, ok := again.(interface{ Close() }); ok {
		defer closer.Close()
	}
	t.store = again
	return t.wantKeys(store.Prefix(t.prefix), "a")
}
