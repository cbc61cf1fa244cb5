// Package tfruntest is for a host's own tests.
//
// [Apply] applies a configuration in a temporary copy with a state of its own,
// and destroys it when the test ends. [Deployment.AssertEmptyPlan] checks that a
// second plan has nothing to do.
//
// [Engine] plays what a real engine once answered, so that a test can call Run with
// no engine, also for a held lock, a failed resource or a kill.
//
// [Replay] gives a recorded run to a view, with no engine. A recording is the
// output of -json, or what [NewRecorder] wrote.
package tfruntest
