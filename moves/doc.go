// Package moves finds the objects that a refactoring would destroy and recreate although they should only move.
//
// [Find] pairs each deletion of a plan with its creation, and plans again with the pairs until nothing new appears. It
// never guesses: what it cannot tell apart is reported. The plans run in a stand-in for the folder, so the user's files
// and state stay as they are.
package moves
