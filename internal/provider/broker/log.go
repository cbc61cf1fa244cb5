package broker

import (
	"context"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/provider/oplog"
)

// openLog puts the log of operations between the engine and the providers, if the step has one.
func (s *Session) openLog() (err error) {
	if s.req.Log == nil {
		return nil
	}
	s.log, err = oplog.Open(*s.req.Log)
	if err != nil {
		return err
	}
	s.req.Intercept = s.log.Intercept
	s.changes, s.endChanges = context.WithCancel(context.Background())
	return nil
}

// finishLog is for a session whose engine has ended. The changes that are under way go on until stop
// returns, so that their answers are logged, unless the run is forced to stop.
func (s *Session) finishLog(stop func()) {
	if s.log == nil {
		stop()
		return
	}
	defer s.endChanges()
	go func() {
		for process := engine.Adopt(s.req.ProcessDir); s.changes.Err() == nil && !process.Forced(); {
			time.Sleep(50 * time.Millisecond)
		}
		s.endChanges()
	}()
	stop()
	if err := s.log.Close(); err != nil {
		s.doubt("The log of operations ended early: " + err.Error() + ".")
	}
}
