package fleet

import "github.com/tfrun-sdk/tfrun/roots"

// RootOf returns a root that a [roots.Query] has found, as a request takes it. The
// two types have the same fields, and stay apart only because this one was released first.
func RootOf(r roots.Root) Root {
	return Root{
		Name: r.Name, Dir: r.Dir, Git: r.Git, Ref: r.Ref, Workspace: r.Workspace, Engine: r.Engine, BackendConfig: r.BackendConfig, State: r.State,
		VarFiles: r.VarFiles, Vars: r.Vars, Secrets: r.Secrets, DependsOn: r.DependsOn, Publish: r.Publish, ReadOnly: r.ReadOnly,
		Variant: r.Variant, RemoteStates: r.RemoteStates, Placeholders: r.Placeholders, SecretOutputs: r.SecretOutputs,
		Inputs: convertValues(r.Inputs, func(input roots.Input) Input { return Input(input) }),
	}
}

// described is the reverse of [RootOf].
func (r Root) described() roots.Root {
	return roots.Root{
		Name: r.Name, Dir: r.Dir, Git: r.Git, Ref: r.Ref, Workspace: r.Workspace, Engine: r.Engine, BackendConfig: r.BackendConfig, State: r.State,
		VarFiles: r.VarFiles, Vars: r.Vars, Secrets: r.Secrets, DependsOn: r.DependsOn, Publish: r.Publish, ReadOnly: r.ReadOnly,
		Variant: r.Variant, RemoteStates: r.RemoteStates, Placeholders: r.Placeholders, SecretOutputs: r.SecretOutputs,
		Inputs: convertValues(r.Inputs, func(input Input) roots.Input { return roots.Input(input) }),
	}
}

func described(all []Root) []roots.Root {
	converted := make([]roots.Root, len(all))
	for i, root := range all {
		converted[i] = root.described()
	}
	return converted
}

func convertValues[From, To any](values map[string]From, convert func(From) To) map[string]To {
	if values == nil {
		return nil
	}
	converted := make(map[string]To, len(values))
	for key, value := range values {
		converted[key] = convert(value)
	}
	return converted
}
