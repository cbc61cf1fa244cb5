package prepare

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/lines"
	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
)

// relayEngineLog gives the host the log that its environment asks for, until the
// run ends. The engine writes it to a private file, so that it neither waits for
// the host nor mixes the log with its errors. It returns the environment that says so.
func (r Preparer) relayEngineLog(env environ.Env) (environ.Env, error) {
	if !engine.LogsToStderr(env) {
		return env, nil
	}
	path := filepath.Join(r.Private, "engine.log")
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	env = env.With(engine.EnvLogPath, path)
	r.AtEnd(func() { file.Close() })
	if r.Options.EngineLog == nil {
		return env, nil
	}

	log := lines.NewReader(file, lines.MaxLength)
	relay := func(_ int64, line []byte) {
		fmt.Fprintln(r.Options.EngineLog, safetext.Terminal(r.Record.Secrets.Text(string(line))))
	}
	ended := make(chan struct{})
	var relaying sync.WaitGroup
	relaying.Go(func() {
		for running := true; running; {
			select {
			case <-ended:
				running = false
			case <-time.After(journal.PollInterval):
			}
			log.Each(relay)
		}
	})
	r.AtEnd(func() {
		close(ended)
		relaying.Wait()
	})
	return env, nil
}
