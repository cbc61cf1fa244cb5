package fleet

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

var quiet = log.NewStructuredLogger(slog.New(slog.DiscardHandler))

func replay(replayer worker.WorkflowReplayer, history *historypb.History, run Run) error {
	options := worker.ReplayWorkflowHistoryOptions{OriginalExecution: workflow.Execution{ID: run.WorkflowID, RunID: run.RunID}}
	return replayer.ReplayWorkflowHistoryWithOptions(quiet, history, options)
}

// A workflow may wait for days, across an upgrade of its workers. The recorded root
// meets a lock, is approved, loses its machine, and is approved again. To add a
// history, save what `temporal workflow show -o json` prints.
func TestRecordedHistoriesReplay(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.json")
	if len(paths) == 0 {
		t.Fatal("there is no history")
	}
	replayer := worker.NewWorkflowReplayer()
	registerWorkflows(replayer)
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		history, err := client.HistoryFromJSON(file, client.HistoryJSONOptions{})
		if file.Close(); err != nil {
			t.Fatal(err)
		}
		started := history.Events[0].GetWorkflowExecutionStartedEventAttributes()
		if err := replay(replayer, history, Run{WorkflowID: started.GetWorkflowId(), RunID: started.GetOriginalExecutionRunId()}); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
}
