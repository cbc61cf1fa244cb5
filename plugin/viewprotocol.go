package plugin

import (
	"encoding/json"

	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// The view protocol, as docs/plugins.md describes it.
const (
	viewVersion = 1
	viewService = "tfrun.view.v1.View"
	viewMethod  = "Watch"
	// maxViewMessage bounds one event, of which the largest is a whole plan.
	maxViewMessage = 1 << 30
	// maxViewReply bounds what a plugin can make its host hold.
	maxViewReply = 1 << 20
)

func viewHandshake() goplugin.HandshakeConfig {
	return goplugin.HandshakeConfig{MagicCookieKey: "TFRUN_PLUGIN", MagicCookieValue: "view"}
}

func viewStream(handler grpc.StreamHandler) grpc.StreamDesc {
	return grpc.StreamDesc{StreamName: viewMethod, Handler: handler, ClientStreams: true, ServerStreams: true}
}

// control is every message that is not an event.
type control struct {
	Type  string `json:"type"`
	Text  string `json:"text,omitempty"`
	Error string `json:"error,omitempty"`
}

// The types of control.
const (
	controlDone    = "done"
	controlGetDiff = "get_diff"
	controlDiff    = "diff"
)

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// wire is either end of the stream.
type wire struct {
	stream interface {
		SendMsg(any) error
		RecvMsg(any) error
	}
}

func (w wire) send(message []byte) error { return w.stream.SendMsg(wrapperspb.Bytes(message)) }

func (w wire) receive() ([]byte, error) {
	var message wrapperspb.BytesValue
	err := w.stream.RecvMsg(&message)
	return message.GetValue(), err
}

func (w wire) sendControl(c control) error {
	message, _ := json.Marshal(c)
	return w.send(message)
}

func (w wire) receiveControl() (c control, err error) {
	message, err := w.receive()
	if err == nil {
		err = json.Unmarshal(message, &c)
	}
	return c, err
}
