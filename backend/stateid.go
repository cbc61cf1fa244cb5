package backend

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// StateID identifies one workspace's state. It holds no credential. Two known
// ones are equal if they are the same state, however its settings are spelled.
// The zero value is a state whose place only init can tell.
type StateID struct {
	// Type is the backend's type. A cloud block and the remote backend both have "remote".
	Type string `json:"type"`
	// Server is the endpoint or the cluster, if the settings choose one that is not the backend's usual.
	Server string `json:"server,omitempty"`
	// Place is the file, object, row or URL that holds the workspace's state.
	Place string `json:"place"`
}

// Unknown is the value to give [Identify] for a setting or a workspace that is not known.
const Unknown = engine.UnknownSetting

// Identify returns the state that a backend of the type keeps for the folder's
// Workspace, which is the default one if it is empty. The folder's Env gives the
// settings that a backend takes from the environment.
func Identify(kind string, settings map[string]any, f Folder) StateID {
	given := engine.StateSettings{Values: map[string]string{}, Workspace: cmp.Or(f.Workspace, DefaultWorkspace), Dir: f.Dir, Env: environ.Or(f.Env)}
	flatten(given.Values, "", jsontree.Tree(jsontree.Marshal(settings)))
	server, place, known := engine.LocateState(kind, given)
	if !known {
		return StateID{}
	}
	if engine.RunsRemotely(kind) {
		kind = engine.RemoteBackend
	}
	return StateID{Type: kind, Server: server, Place: place}
}

// flatten names the members of a block as "workspaces.name".
func flatten(into map[string]string, name string, node any) {
	switch node := node.(type) {
	case nil:
	case map[string]any:
		if name != "" {
			name += "."
		}
		for member, value := range node {
			flatten(into, name+member, value)
		}
	case []any: // a block may be a list of one object
		for _, item := range node {
			flatten(into, name, item)
		}
	default:
		into[name] = fmt.Sprint(node)
	}
}

// Known reports whether the state's place is known.
func (id StateID) Known() bool { return id.Place != "" }

// Differs reports whether both are known, and are not the same.
func (id StateID) Differs(other StateID) bool { return id.Known() && other.Known() && id != other }

// MayBe reports whether the two cannot be shown to be apart. A server that only one of them names may be the other's too.
func (id StateID) MayBe(other StateID) bool {
	if id.Server == "" || other.Server == "" {
		id.Server = other.Server
	}
	return !id.Differs(other)
}

// Digest stands for the state where its place should not show. It is empty if that is not known.
func (id StateID) Digest() string {
	if !id.Known() {
		return ""
	}
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(id.Type+"\n"+id.Server+"\n"+id.Place)))
}

// String gives, for example, "s3 shop-states/env:/prod/network".
func (id StateID) String() string {
	switch {
	case !id.Known():
		return "a state whose place is not known"
	case id.Server != "":
		return fmt.Sprintf("%s %s on %s", id.Type, id.Place, id.Server)
	}
	return id.Type + " " + id.Place
}
