// Package fleet runs many root modules on many machines, with Temporal keeping
// track. It is a module of its own, so that the SDK does not carry Temporal.
//
// A host adds the workflows and activities to its own worker with [Register]. A
// [Client] starts a rollout: a [Request] to apply, destroy or check a set of roots
// in dependency order. Each root gets a workflow of its own, which plans, waits
// for a [Decision], and applies that exact plan, once.
//
// A Request, a [Status] and a [Result] are stored in Temporal's history. Saved
// plans, their diffs, secrets and the outputs that feed other roots are not.
package fleet
