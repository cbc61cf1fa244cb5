package minimal

import (
	"bytes"
	"crypto/sha256"
	"fmt"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
	"golang.org/x/text/unicode/norm"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfrun-sdk/tfrun/internal/provider"
	"github.com/tfrun-sdk/tfrun/internal/sys/protofield"
)

// Numbers of the fields that a minimal refresh reads. They are the same in both versions of the protocol.
const (
	typeName protowire.Number = 1 // of a request, and of an imported resource
	// In ReadResource.
	readState       protowire.Number = 2
	readPrivate     protowire.Number = 3 // in the request and the response
	readIdentity    protowire.Number = 6
	readNewIdentity protowire.Number = 5

	resultingState    protowire.Number = 1 // also in the responses to an upgrade and a move
	importedResources protowire.Number = 1
	importedState     protowire.Number = 2
	upgradeVersion    protowire.Number = 2
	moveTargetType    protowire.Number = 5
	valueMsgpack      protowire.Number = 1
)

// intercept gets the answer to a call: from the provider, unless the refresh can do without.
func (m *reads) intercept(call provider.Call, forward func() ([]byte, error)) (response []byte, err error) {
	switch {
	case call.Name == "ReadResource":
		return m.readMinimally(call, forward)
	case call.Pure:
		response, err = m.askOnce(call, forward)
	default:
		response, err = forward()
	}
	m.wantNewcomers(call, response)
	return response, err
}

// askOnce repeats the answer that a provider with this configuration gave to the same call in an earlier pass.
func (m *reads) askOnce(call provider.Call, forward func() ([]byte, error)) ([]byte, error) {
	key := fmt.Sprintf("%s %s %x %x", call.Provider, call.Name, sha256.Sum256(call.Configuration), sha256.Sum256(call.Request))
	if response, ok := m.recall(key); ok {
		return response, nil
	}
	response, err := forward()
	if err == nil {
		m.remember(key, response)
	}
	return response, err
}

// readMinimally answers ReadResource with the object as it was, unless the refresh wants it read.
func (m *reads) readMinimally(read provider.Call, forward func() ([]byte, error)) ([]byte, error) {
	kind, state := protofield.Value(read.Request, typeName), protofield.Value(read.Request, readState)
	if object, ok := objectOf(kind, state); ok && !alwaysRead(read.Provider) && m.skip(object) {
		response := protofield.Append(nil, resultingState, state)
		response = protofield.Append(response, readPrivate, protofield.Value(read.Request, readPrivate))
		for _, identity := range protofield.Values(read.Request, readIdentity) {
			response = protofield.Append(response, readNewIdentity, identity)
		}
		return response, nil
	}
	response, err := forward()
	if object, ok := objectOf(kind, protofield.Value(response, resultingState)); ok {
		m.found(object)
	}
	return response, err
}

// wantNewcomers has the refresh read the objects that a call has imported, upgraded
// or given another type. Providers leave it to the next read to complete those.
func (m *reads) wantNewcomers(call provider.Call, response []byte) {
	want := func(kind, state []byte) {
		if object, ok := objectOf(kind, state); ok {
			m.want(object)
		}
	}
	switch call.Name {
	case "ImportResourceState":
		for _, resource := range protofield.Values(response, importedResources) {
			want(protofield.Value(resource, typeName), protofield.Value(resource, importedState))
		}
	case "MoveResourceState":
		want(protofield.Value(call.Request, moveTargetType), protofield.Value(response, resultingState))
	case "UpgradeResourceState":
		kind := protofield.Value(call.Request, typeName)
		version := protofield.Field{Value: protofield.Value(call.Request, upgradeVersion)}
		if version.Varint() != call.SchemaVersion(string(kind)) {
			want(kind, protofield.Value(response, resultingState))
		}
	}
}

// objectOf reads an object's value in the protocol. It is false for null, and for what it cannot read.
func objectOf(kind, value []byte) (object, bool) {
	o := object{Type: string(kind), Texts: map[string]string{}}
	decoder := msgpack.NewDecoder(bytes.NewReader(protofield.Value(value, valueMsgpack)))
	count, err := decoder.DecodeMapLen()
	if err != nil || count < 0 {
		return o, false
	}
	for range count {
		name, err := decoder.DecodeString()
		if err != nil {
			return o, false
		}
		code, _ := decoder.PeekCode()
		if empty := code == msgpcode.Nil || code == msgpcode.False || code == 0 || code == msgpcode.FixedStrLow || code == msgpcode.FixedArrayLow; !empty {
			o.Ages = o.Ages || tellsOfAge(name)
		}
		if !msgpcode.IsString(code) {
			err = decoder.Skip()
		} else {
			var text string
			text, err = decoder.DecodeString()
			o.Texts[name] = shortened(norm.NFC.String(text)) // as the engine stores it
		}
		if err != nil {
			return o, false
		}
	}
	return o, true
}
