// Package message reads and writes the few fields of the provider protocol that the log of operations
// needs. They are the same in versions 5 and 6. An object's value is in MessagePack.
package message

import (
	"bytes"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfrun-sdk/tfrun/internal/sys/protofield"
	"github.com/tfrun-sdk/tfrun/plans"
)

// The names of calls.
const (
	Plan          = "PlanResourceChange"
	Apply         = "ApplyResourceChange"
	ReadData      = "ReadDataSource"
	ValidateData5 = "ValidateDataSourceConfig"
	ValidateData6 = "ValidateDataResourceConfig"
	Stop5         = "Stop"
	Stop6         = "StopProvider"
)

// The numbers of fields.
const (
	requestType, requestPrior, requestPlanned, requestConfig protowire.Number = 1, 2, 3, 4
	priorPrivate, priorIdentity                              protowire.Number = 5, 8

	responseState                                           protowire.Number = 1
	planPrivate, planDiagnostics, planLegacy, planIdentity  protowire.Number = 3, 4, 5, 7
	applyDiagnostics, applyLegacy                           protowire.Number = 3, 4
	readDiagnostics                                         protowire.Number = 2
	diagnosticSeverity, diagnosticSummary, valueMessagePack protowire.Number = 1, 2, 1
	severityError                                                            = 1
)

// Request is a request to plan or to apply a change. One to read or validate has only the type.
type Request []byte

func value(message []byte, field protowire.Number) []byte {
	return protofield.Value(protofield.Value(message, field), valueMessagePack)
}

// Type is the resource's type.
func (r Request) Type() string { return string(protofield.Value(r, requestType)) }

// Prior is the object before the change.
func (r Request) Prior() []byte { return value(r, requestPrior) }

// Planned is what the object is to be, or in a request to plan what the engine proposes.
func (r Request) Planned() []byte { return value(r, requestPlanned) }

// Config is the resource's configuration.
func (r Request) Config() []byte { return value(r, requestConfig) }

// Action is a create, an update or a delete.
func (r Request) Action() plans.Action {
	switch {
	case IsNull(r.Planned()):
		return plans.Delete
	case IsNull(r.Prior()):
		return plans.Create
	}
	return plans.Update
}

// IsNull reports whether a value stands for no object.
func IsNull(value []byte) bool { return len(value) == 0 || bytes.Equal(value, []byte{0xc0}) }

// NewState is the object in the response to an apply or a read.
func NewState(response []byte) []byte { return value(response, responseState) }

// PlanFailed reports whether the response to a plan has an error.
func PlanFailed(response []byte) bool { return failed(response, planDiagnostics) }

// ApplyFailed reports whether the response to an apply has an error.
func ApplyFailed(response []byte) bool { return failed(response, applyDiagnostics) }

func failed(response []byte, diagnostics protowire.Number) bool {
	return slices.ContainsFunc(protofield.Values(response, diagnostics), func(d []byte) bool {
		return bytes.Equal(protofield.Value(d, diagnosticSeverity), []byte{severityError})
	})
}

func appendNumber(message []byte, field protowire.Number, number uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(slices.Clip(message), field, protowire.VarintType), number)
}

// Planning answers a request to plan with the value. Like [Tolerated], it asks the engine not to compare that with the configuration.
func (r Request) Planning(planned []byte) []byte {
	response := protofield.Append(nil, responseState, protofield.Append(nil, valueMessagePack, planned))
	response = protofield.Append(response, planPrivate, protofield.Value(r, priorPrivate))
	if identity := protofield.Value(r, priorIdentity); identity != nil {
		response = protofield.Append(response, planIdentity, identity)
	}
	return appendNumber(response, planLegacy, 1)
}

// Unchanged answers a request to apply with no object, by which the engine keeps what it had.
func (r Request) Unchanged() []byte {
	return protofield.Append(nil, responseState, protofield.Append(nil, valueMessagePack, []byte{0xc0}))
}

// Tolerated marks the response to an apply as one of the old SDK, which the engine takes even where it differs from the plan.
func Tolerated(response []byte) []byte { return appendNumber(response, applyLegacy, 1) }

// WithError adds an error to the response to the call with that name. The response may be nil.
func WithError(name string, response []byte, summary string) []byte {
	field := map[string]protowire.Number{Plan: planDiagnostics, Apply: applyDiagnostics, ReadData: readDiagnostics}[name]
	diagnostic := protofield.Append(appendNumber(nil, diagnosticSeverity, severityError), diagnosticSummary, []byte(summary))
	return protofield.Append(slices.Clip(response), field, diagnostic)
}
