//go:build unix

package command_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

func TestAKilledEditsLockIsReleased(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		server := testenv.NewHTTPBackend(t)
		host := hostFor(t, e, server.Block()+`resource "terraform_data" "a" {}`)
		_, err := command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true}}.Run(t.Context())
		must(t, err)
		host.Engine = e.Wrapper(t, `[ "$2" = rm ] && echo $$ > pid`)
		server.Before = func(method string) {
			var pid int
			if method == http.MethodPost {
				_, _ = fmt.Sscan(read(t, host.Dir, "pid"), &pid)
				_ = syscall.Kill(pid, syscall.SIGKILL)
				panic(http.ErrAbortHandler)
			}
		}
		killed, _ := command.StateRemove{Host: host, Addresses: []string{"terraform_data.a"}}.Run(t.Context())
		own := string(server.Lock())

		server.SetLock([]byte(strings.Replace(own, `@`, `@else`, 1)))
		if _, err := (command.Recover{Host: host}).Run(t.Context()); !errors.As(err, new(*diags.StateLockedError)) {
			t.Errorf("with another machine's lock: %v", err)
		}
		server.SetLock([]byte(own))
		_, err = command.Unlock{Host: host, ID: killed.RunID}.Run(t.Context())
		if err != nil || own == "" || server.Lock() != nil {
			t.Errorf("the lock was %q, and is %q: %v", own, server.Lock(), err)
		}
	})
}
