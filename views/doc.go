// Package views turns the events of a run into output.
//
// A [View] has one method. The package has views for people ([NewHuman]), for
// programs ([NewJSON]), for pull requests ([NewMarkdown]) and for logs
// ([NewSlog]); [Multi] joins several and [Func] adapts a function.
//
// Every event is masked before a view sees it. Its text may still hold anything
// that a provider or a resource name put there, so a view of your own must escape
// it for wherever it goes.
package views
