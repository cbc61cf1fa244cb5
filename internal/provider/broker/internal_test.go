//go:build unix

package broker

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"pgregory.net/rapid"

	"github.com/tfrun-sdk/tfrun/internal/provider/plughost"
	"github.com/tfrun-sdk/tfrun/internal/sys/protofield"
)

func TestCutKeepsAllButUnwantedTypes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		wanted := rapid.SliceOf(rapid.SampledFrom([]string{"a", "b", "c"})).Draw(t, "wanted")
		whole := protofield.Append(nil, schemaProvider, nil)
		want := slices.Clone(whole)
		for range rapid.IntRange(0, 20).Draw(t, "fields") {
			number := rapid.SampledFrom([]protowire.Number{2, 3, 5, 7, 8, 9, 10, 11, 12, 500}).Draw(t, "number")
			name := rapid.SampledFrom([]string{"a", "b", "c", "d"}).Draw(t, "name")
			f := protofield.Append(nil, number, protofield.Append(protofield.Append(nil, mapKey, []byte(name)), 2, rapid.SliceOf(rapid.Byte()).Draw(t, "body")))
			if whole = append(whole, f...); slices.Contains(wanted, name) || slices.Contains([]protowire.Number{5, 7, 10, 12, 500}, number) {
				want = append(want, f...)
			}
		}
		s, err := parseSchema(whole, nil)
		if err != nil {
			t.Fatal(err)
		}
		keep := func(name string) bool { return slices.Contains(wanted, name) }
		if got, _ := s.cut(keep); !bytes.Equal(got, want) {
			t.Fatalf("got %x, want %x", got, want)
		}
		stored := s.encode()
		again, err := decodeSchema(stored)
		if err != nil || !bytes.Equal(again.encode(), stored) {
			t.Fatalf("the stored form does not survive: %v", err)
		}
		if got, _ := again.cut(keep); len(got) != len(want) {
			t.Fatalf("storing changed the size from %d to %d", len(want), len(got))
		}
	})
}

func TestSchemaWithDiagnosticsIsNotCached(t *testing.T) {
	provider := protofield.Append(nil, schemaProvider, nil)
	for name, c := range map[string][2][]byte{
		"no provider block": {nil, nil},
		"truncated":         {append(provider, 0x12, 9), nil},
		"a diagnostic":      {protofield.Append(provider, schemaDiagnostics, nil), nil},
		"one on identities": {provider, protofield.Append(nil, identityDiagnostics, nil)},
	} {
		if _, err := parseSchema(c[0], c[1]); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func TestWords(t *testing.T) {
	n := names{}
	n.addWords([]byte("\ufeff\r\nmoved{from=module.m[\"k\"].a_b-c.x}\r\n\"é_t\""))
	got := slices.Sorted(maps.Keys(n))
	if want := []string{"a_b-c", "from", "k", "m", "module", "moved", "x", "é_t", "\ufeff"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestSearchFindsWhatContainsFinds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		letters := rapid.RuneFrom([]rune("AB"))
		words := rapid.SliceOf(rapid.StringOfN(letters, 0, 9, -1)).Draw(t, "words")
		text := rapid.StringOfN(letters, 0, 200, -1).Draw(t, "text")
		s := newSearch(words)
		if err := s.read(strings.NewReader(text), rapid.IntRange(1, 40).Draw(t, "chunk")); err != nil {
			t.Fatal(err)
		}
		for i, word := range words {
			if want := len(word) <= stride || strings.Contains(text, word); (s.found[i] == 1) != want {
				t.Fatalf("%q: want %v", word, want)
			}
		}
	})
}

func newCache(t *testing.T, root string, maxBytes int64) *cache {
	t.Helper()
	c, err := openCache(Options{CacheDir: root, MaxCacheBytes: maxBytes})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestCacheDropsWhatWasUsedLongestAgo(t *testing.T) {
	root := t.TempDir()
	c := newCache(t, root, 3*minEntrySize)
	for i := range 5 {
		name, then := fmt.Sprint(i), time.Now().Add(time.Duration(i-10)*touchAfter)
		c.remember(name, nil)
		if err := os.Chtimes(filepath.Join(c.dir, name), then, then); err != nil {
			t.Fatal(err)
		}
	}
	c.get("0")
	c.trim()
	for i, want := range []bool{true, false, false, true, true} {
		if _, got := c.get(fmt.Sprint(i)); got != want {
			t.Errorf("entry %d kept: %v", i, got)
		}
	}
}

func TestCacheDistrustsWhatOthersCouldWrite(t *testing.T) {
	root := t.TempDir()
	c := newCache(t, root, 1<<20)
	c.remember("a", []byte("x"))
	if err := os.Link(filepath.Join(c.dir, "a"), filepath.Join(c.dir, "b")); err != nil {
		t.Fatal(err)
	}
	if _, ok := c.get("b"); ok {
		t.Error("one entry passed for another")
	}
	for _, step := range []struct {
		mode os.FileMode
		kept bool
	}{{0o755, true}, {0o777, false}} {
		if err := os.Chmod(c.dir, step.mode); err != nil {
			t.Fatal(err)
		}
		_, kept := newCache(t, root, 1<<20).get("a")
		if info, _ := os.Stat(c.dir); kept != step.kept || info.Mode().Perm() != 0o700 {
			t.Errorf("after mode %v: kept %v, mode %v", step.mode, kept, info.Mode())
		}
	}
}

func dial(t *testing.T, socket string) *grpc.ClientConn {
	t.Helper()
	conn, err := grpc.NewClient("unix:"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(rawCodec{}), grpc.MaxCallRecvMsgSize(maxSchemaSize)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

// echoing returns a broker's socket, behind which a provider echoes every
// message twice and then ends the call with an error of its own.
func echoing(t *testing.T) (*provider, *grpc.ClientConn) {
	listener, err := plughost.Listen()
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer(grpc.ForceServerCodecV2(rawCodec{}), grpc.MaxRecvMsgSize(maxSchemaSize), grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		for message := []byte(nil); stream.RecvMsg(&message) == nil; {
			_, _ = stream.SendMsg(&message), stream.SendMsg(&message)
		}
		return status.Error(codes.OutOfRange, "the end")
	}))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	running := &process{started: make(chan struct{}), child: &plughost.Child{Conn: dial(t, listener.Addr().String())}}
	close(running.started)
	p := &provider{session: &Session{}, spare: running, launch: launch{facts: facts{Protocol: 6}}}
	if err := p.listen(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.server.Stop)
	return p, dial(t, p.socket)
}

func TestUnknownCallIsRelayedAsBytes(t *testing.T) {
	p, conn := echoing(t)
	stream, err := conn.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/tfplugin6.Provider/NotInventedYet")
	if err != nil {
		t.Fatal(err)
	}
	small, large := []byte("not protobuf"), bytes.Repeat([]byte{0xff}, 5<<20)
	go func() { _, _, _ = stream.SendMsg(&small), stream.SendMsg(&large), stream.CloseSend() }()
	var sizes []int
	var message []byte
	for err = stream.RecvMsg(&message); err == nil; err = stream.RecvMsg(&message) {
		sizes = append(sizes, len(message))
	}
	if !slices.Equal(sizes, []int{12, 12, 5 << 20, 5 << 20}) || status.Code(err) != codes.OutOfRange {
		t.Errorf("got %v, then %v", sizes, err)
	}
	if p.spare != nil {
		t.Error("the process is still shared after a call that may have changed it")
	}
}

// An engine that lost its connection would dial again, and carry on as if the provider were configured.
func TestUnconfiguredConnectionCannotApply(t *testing.T) {
	p, conn := echoing(t)
	err := conn.Invoke(t.Context(), "/tfplugin6.Provider/ApplyResourceChange", new([]byte), new([]byte))
	p.server.Stop()
	if status.Code(err) != codes.FailedPrecondition || p.session.firstDoubt == "" {
		t.Errorf("got %v, unsure %q", err, p.session.firstDoubt)
	}
}
