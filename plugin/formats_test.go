//go:build unix

package plugin_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/provider/plughost"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/plugin"
	"github.com/tfrun-sdk/tfrun/views"
)

// The transcript has the payload of each message of one apply, after its sender.
// Its plugin asks for the diff, and fails on the result.
const transcript = "testdata/view-protocol-1.txt"

// These are spelled out, so that the package's own cannot change unnoticed.
var (
	handshake1 = goplugin.HandshakeConfig{MagicCookieKey: "TFRUN_PLUGIN", MagicCookieValue: "view"}
	watch1     = grpc.StreamDesc{StreamName: "Watch", ClientStreams: true, ServerStreams: true}
)

type messageStream interface {
	SendMsg(any) error
	RecvMsg(any) error
}

// play sends the transcript's messages of one side, and requires the other side's.
func play(side string, stream messageStream) error {
	text, err := os.ReadFile(transcript)
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(text)) {
		sender, payload, _ := strings.Cut(strings.TrimSpace(line), " ")
		if sender == side {
			if err := stream.SendMsg(wrapperspb.Bytes([]byte(payload))); err != nil {
				return err
			}
			continue
		}
		var got wrapperspb.BytesValue
		if err := stream.RecvMsg(&got); err != nil || string(got.GetValue()) != payload {
			return errors.Join(fmt.Errorf("got %s, want %s", got.GetValue(), payload), err)
		}
	}
	return nil
}

// recordedPlugin plays the plugin's side.
type recordedPlugin struct {
	goplugin.NetRPCUnsupportedPlugin
}

func (recordedPlugin) GRPCClient(context.Context, *goplugin.GRPCBroker, *grpc.ClientConn) (any, error) {
	return nil, errors.ErrUnsupported
}

func (recordedPlugin) GRPCServer(_ *goplugin.GRPCBroker, server *grpc.Server) error {
	watch := watch1
	watch.Handler = func(_ any, stream grpc.ServerStream) error { return play("plugin", stream) }
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "tfrun.view.v1.View", Streams: []grpc.StreamDesc{watch}}, nil)
	return nil
}

func init() {
	if os.Getenv(envMode) == "recorded" {
		goplugin.Serve(&goplugin.ServeConfig{
			HandshakeConfig: handshake1, VersionedPlugins: map[int]goplugin.PluginSet{1: {"view": recordedPlugin{}}},
			GRPCServer: goplugin.DefaultGRPCServer, Logger: hclog.NewNullLogger(),
		})
		os.Exit(0)
	}
}

func TestPluginServesAHostOfProtocol1(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	child, err := plughost.Start(t.Context(), plughost.Spec{
		Path: self(t), Dir: dir, Env: []string{envMode + "=fail on the result"}, Handshake: handshake1, Versions: []int{1},
	})
	must(t, err)
	defer child.Stop()
	stream, err := child.Conn.NewStream(t.Context(), &watch1, "/tfrun.view.v1.View/Watch")
	must(t, err)
	must(t, play("host", stream))
	must(t, stream.CloseSend())
	if err := stream.RecvMsg(new(wrapperspb.BytesValue)); !errors.Is(err, io.EOF) {
		t.Fatalf("the call ended with %v", err)
	}
	if events := written(dir, "events"); strings.Contains(events, "views.Unknown") || !strings.Contains(written(dir, "diffs"), "9007199254740993") {
		t.Errorf("an event has no type, or the diff did not arrive:\n%s", events)
	}
}

func TestHostDrivesAPluginOfProtocol1(t *testing.T) {
	t.Parallel()
	var events []views.Event
	var diff struct{ Text string }
	for line := range strings.Lines(written(".", transcript)) {
		payload, fromHost := strings.CutPrefix(line, "host ")
		if strings.HasPrefix(payload, `{"type":"diff"`) {
			must(t, json.Unmarshal([]byte(payload), &diff))
		} else if fromHost {
			events = append(events, views.Unmarshal([]byte(payload)))
		}
	}
	view, err := plugin.OpenView(plugin.ViewOptions{Path: self(t), Env: []string{envMode + "=recorded"}, Timeout: time.Minute})
	must(t, err)
	var errs []error
	for _, event := range events {
		if ready, ok := event.(views.PlanReady); ok {
			ready.LoadDiff = func(context.Context) (string, error) { return diff.Text, nil }
			event = ready
		}
		errs = append(errs, view.Render(t.Context(), event))
	}
	got := fmt.Sprint(errors.Join(append(errs, view.Close())...))
	equal(t, "errors", got, "view plugin "+filepath.Base(self(t))+": the disk is full")
}

// An entry is found by the identity of a file on the machine that made it, so the
// run makes its own beside the fixture's.
func TestRunWorksWithCachesOfVersion1(t *testing.T) {
	t.Parallel()
	cache, mirror := t.TempDir(), providerMirror(t)
	must(t, os.CopyFS(cache, os.DirFS("testdata/caches-v1")))
	must(t, os.Chmod(filepath.Join(cache, "broker", "v1"), 0o700))
	f := newFixture(t, testenv.Terraform, twoRegions)
	testenv.Terraform.Run(t, f.Dir, f.Env, "init", "-plugin-dir", mirror)
	f.Env = append(f.Env, "TFRUN_CACHE_DIR="+cache)
	broker := &spy{ProviderSource: &plugin.Broker{}}
	f.Broker = broker

	result, err := command.Plan{Host: f.Host}.Run(t.Context())
	must(t, err)
	equal(t, "planned", result.Planned.Add, 2)
	equal(t, "brokered steps", broker.steps, []string{"plan", "show"})
	equal(t, "skips", f.events.skips(), []string(nil))
	equal(t, "the key that lay in the cache", written(cache, "broker/v1/key"), "")
}
