package run

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/lines"
	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
)

// relayEngineLog gives the host the log that its environment asks for, until the
// run ends. The engine writes it to a private file, so that it neither waits for
// the host nor mixes the log with its errors.
func relayEngineLog(s *session) error {
	if !engine.LogsToStderr(s.host.Env) {
		return nil
	}
	path := filepath.Join(s.private, "engine.log")
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return err
	}
	s.host.Env = s.host.Env.With(engine.EnvLogPath, path)
	s.atEnd(func() { file.Close() })
	if s.host.EngineLog == nil {
		return nil
	}

	log := lines.NewReader(file, lines.MaxLength)
	relay := func(_ int64, line []byte) {
		fmt.Fprintln(s.host.EngineLog, safetext.Terminal(s.record.Secrets.Text(string(line))))
	}
	ended := make(chan struct{})
	var relaying sync.WaitGroup
	relaying.Go(func() {
		for running := true; running; {
			select {
			case <-ended:
				running = false
			case <-time.After(pollInterval):
			}
			log.Each(relay)
		}
	})
	s.atEnd(func() {
		close(ended)
		relaying.Wait()
	})
	return nil
}
