//go:build servers && unix

package command_test

import (
	"fmt"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// This backend creates any workspace that the engine is started in.
func TestWorkspaceCommandsOnPostgres(t *testing.T) {
	t.Parallel()
	for _, e := range testenv.Both {
		t.Run(e.String(), func(t *testing.T) {
			block := fmt.Sprintf("terraform {\n  backend \"pg\" { conn_str = %q }\n}\n", testenv.Postgres(t))
			manageWorkspaces(t, hostFor(t, e, block+gated))
		})
	}
}
