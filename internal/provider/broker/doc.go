// Package broker stands between the engine and its locked providers, to spare
// it the work that does not change from run to run: hashing a provider, moving
// its whole schema, and validating the same provider configuration again.
//
// A [Session] serves one engine process through TF_REATTACH_PROVIDERS. It must
// never change a result, so it has two ways out. Before the engine starts,
// [Broker.Open] returns an [*UnsureError]. Afterwards, [Session.Close] gives a
// reason to discard the step.
//
// Messages are forwarded as bytes, so calls and fields that the protocols gain
// pass through unharmed.
package broker
