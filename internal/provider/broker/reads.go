package broker

import (
	"bytes"
	"context"
	"slices"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
	"golang.org/x/text/unicode/norm"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfrun-sdk/tfrun/internal/provider/refresh"
	"github.com/tfrun-sdk/tfrun/internal/sys/protofield"
)

// Numbers of the fields that a minimal refresh reads. They are the same in both versions.
const (
	// In ReadResource.
	readState        protowire.Number = 2
	readPrivate      protowire.Number = 3 // in the request and the response
	readIdentity     protowire.Number = 6
	readNewIdentity  protowire.Number = 5
	resultingState   protowire.Number = 1 // also in the responses to an upgrade and a move
	importedState    protowire.Number = 2
	upgradeVersion   protowire.Number = 2
	moveTargetType   protowire.Number = 5
	mapValue         protowire.Number = 2
	typeSchemaNumber protowire.Number = 1
	valueMsgpack     protowire.Number = 1
)

// ask gets the answer to a call: from the provider, unless a minimal refresh can do without.
func (c *connection) ask(ctx context.Context, r role, question call) (response []byte, err error) {
	if c.provider.session.req.Refresh == nil {
		return c.forward(ctx, question.method, question.request)
	}
	switch r {
	case roleRead:
		return c.readMinimally(ctx, question)
	case roleStateless, roleUpgrade, rolePlan:
		response, err = c.askOnce(ctx, question)
	default:
		response, err = c.forward(ctx, question.method, question.request)
	}
	c.provider.wantNewcomers(r, question.request, response)
	return response, err
}

// askOnce repeats the answer that a provider with this configuration gave to the same call in an earlier pass.
func (c *connection) askOnce(ctx context.Context, question call) ([]byte, error) {
	session := c.provider.session
	c.mu.Lock()
	configuration := c.configure.request
	c.mu.Unlock()
	key := session.cache.name("answer", c.provider.address, string(configuration), question.method, string(question.request))
	if response, ok := session.req.Refresh.Recall(key); ok {
		return response, nil
	}
	response, err := c.forward(ctx, question.method, question.request)
	if err == nil {
		session.req.Refresh.Remember(key, response)
	}
	return response, err
}

// readMinimally answers ReadResource with the object as it was, unless the refresh wants it read.
func (c *connection) readMinimally(ctx context.Context, read call) ([]byte, error) {
	minimal := c.provider.session.req.Refresh
	kind, state := protofield.Value(read.request, typeName), protofield.Value(read.request, readState)
	if object, ok := objectOf(kind, state); ok && !refresh.AlwaysRead(c.provider.address) && minimal.Skip(object) {
		response := protofield.Append(nil, resultingState, state)
		response = protofield.Append(response, readPrivate, protofield.Value(read.request, readPrivate))
		for _, identity := range protofield.Values(read.request, readIdentity) {
			response = protofield.Append(response, readNewIdentity, identity)
		}
		return response, nil
	}
	response, err := c.forward(ctx, read.method, read.request)
	if object, ok := objectOf(kind, protofield.Value(response, resultingState)); ok {
		minimal.Found(object)
	}
	return response, err
}

// wantNewcomers has the refresh read the objects that a call has imported, upgraded
// or given another type. Providers leave it to the next read to complete those.
func (p *provider) wantNewcomers(r role, request, response []byte) {
	want := func(kind, state []byte) {
		if object, ok := objectOf(kind, state); ok {
			p.session.req.Refresh.Want(object)
		}
	}
	switch r {
	case roleImport:
		for _, resource := range protofield.Values(response, importedResources) {
			want(protofield.Value(resource, typeName), protofield.Value(resource, importedState))
		}
	case roleMove:
		want(protofield.Value(request, moveTargetType), protofield.Value(response, resultingState))
	case roleUpgrade:
		kind := protofield.Value(request, typeName)
		if number(protofield.Value(request, upgradeVersion)) != p.schema.version(string(kind)) {
			want(kind, protofield.Value(response, resultingState))
		}
	}
}

// version gives the version of a resource type's schema.
func (s *schema) version(resourceType string) uint64 {
	i := slices.IndexFunc(s.main, func(e entry) bool { return e.Number == schemaResources && e.typeName == resourceType })
	if i < 0 {
		return 0
	}
	return number(protofield.Value(protofield.Value(s.main[i].Value, mapValue), typeSchemaNumber))
}

func number(content []byte) uint64 { return protofield.Field{Value: content}.Varint() }

// objectOf reads an object's value in the protocol. It is false for null, and for what it cannot read.
func objectOf(kind, value []byte) (refresh.Object, bool) {
	object := refresh.Object{Type: string(kind), Texts: map[string]string{}}
	decoder := msgpack.NewDecoder(bytes.NewReader(protofield.Value(value, valueMsgpack)))
	count, err := decoder.DecodeMapLen()
	if err != nil || count < 0 {
		return object, false
	}
	for range count {
		name, err := decoder.DecodeString()
		if err != nil {
			return object, false
		}
		code, _ := decoder.PeekCode()
		if empty := code == msgpcode.Nil || code == msgpcode.False || code == 0 || code == msgpcode.FixedStrLow || code == msgpcode.FixedArrayLow; !empty {
			object.Ages = object.Ages || refresh.TellsOfAge(name)
		}
		if !msgpcode.IsString(code) {
			err = decoder.Skip()
		} else {
			var text string
			text, err = decoder.DecodeString()
			object.Texts[name] = norm.NFC.String(text) // as the engine stores it
		}
		if err != nil {
			return object, false
		}
	}
	return object, true
}
