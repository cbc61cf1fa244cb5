package broker

import (
	"google.golang.org/protobuf/encoding/protowire"
)

// protocol is a major version of the provider protocol: 5 or 6.
type protocol int

// method gives the full name of a call that each version names in its own way.
func (p protocol) method(five, six string) string {
	if p == 5 {
		return "/tfplugin5.Provider/" + five
	}
	return "/tfplugin6.Provider/" + six
}

// Numbers of the fields that the broker reads. They are the same in both versions.
const (
	// In the response to GetProviderSchema.
	schemaProvider     protowire.Number = 1
	schemaResources    protowire.Number = 2
	schemaDataSources  protowire.Number = 3
	schemaDiagnostics  protowire.Number = 4
	schemaCapabilities protowire.Number = 6
	schemaEphemerals   protowire.Number = 8
	schemaLists        protowire.Number = 9
	schemaActions      protowire.Number = 11

	capabilitySchemaOptional protowire.Number = 2
	identitySchemas          protowire.Number = 1
	identityDiagnostics      protowire.Number = 2
	validateConfig           protowire.Number = 1 // in the request, and in version 5's response
	configureDiagnostics     protowire.Number = 1
	importedResources        protowire.Number = 1
	typeName                 protowire.Number = 1 // of an imported resource, and of a request to validate one
	mapKey                   protowire.Number = 1
	mapValue                 protowire.Number = 2
	typeSchemaVersion        protowire.Number = 1
	valueMsgpack             protowire.Number = 1
)

// role is how the broker treats a call.
type role int

const (
	// roleUnknown may stream and may change the provider, so it gets a process of its own.
	roleUnknown role = iota
	roleSchema
	roleIdentities
	roleValidateProvider
	roleConfigure
	// These two change nothing, so unconfigured connections can share a process for them.
	roleStateless
	roleUpgrade
	// roleMove gets a process of its own, like a call that is not known.
	roleMove
	// roleConfigured would act on the wrong account if it reached an unconfigured process.
	roleConfigured
	// These five need a configured process too.
	roleApply
	rolePlan
	roleRead
	roleImport
	roleOpen
	roleStop
)

func roleOf(name string) role {
	switch name {
	case "GetSchema", "GetProviderSchema":
		return roleSchema
	case "GetResourceIdentitySchemas":
		return roleIdentities
	case "PrepareProviderConfig", "ValidateProviderConfig":
		return roleValidateProvider
	case "Configure", "ConfigureProvider":
		return roleConfigure
	case "ValidateResourceTypeConfig", "ValidateResourceConfig", "ValidateDataSourceConfig", "ValidateDataResourceConfig",
		"ValidateEphemeralResourceConfig", "ValidateListResourceConfig", "ValidateActionConfig",
		"GetMetadata", "GetFunctions", "CallFunction", "UpgradeResourceIdentity":
		return roleStateless
	case "UpgradeResourceState":
		return roleUpgrade
	case "MoveResourceState":
		return roleMove
	case "PlanResourceChange":
		return rolePlan
	case "ApplyResourceChange":
		return roleApply
	case "ReadDataSource":
		return roleConfigured
	case "ReadResource":
		return roleRead
	case "OpenEphemeralResource":
		return roleOpen
	case "ImportResourceState":
		return roleImport
	case "Stop", "StopProvider":
		return roleStop
	}
	return roleUnknown
}
