package views

import (
	"cmp"
	"time"
)

// TestStatus is how a test file or one of its runs stands.
type TestStatus string

// The statuses, spelled as the engine does.
const (
	// TestPending is the status of what has not ended.
	TestPending TestStatus = "pending"
	TestPassed  TestStatus = "pass"
	// TestFailed means that an assertion was false, and TestErrored that the run could not be made.
	TestFailed  TestStatus = "fail"
	TestErrored TestStatus = "error"
	TestSkipped TestStatus = "skip"
)

// TestsFound opens a test. It has the names of the runs, by the path of their file.
type TestsFound struct {
	Meta
	Files map[string][]string
}

// TestProgress reports on a test file or, if Run is set, on one of its runs.
// OpenTofu reports only their ends, and a file before its runs.
type TestProgress struct {
	Meta
	File, Run string
	// Status is TestPending until the end.
	Status  TestStatus
	Elapsed time.Duration
}

// TestSummary closes a test, and counts its runs.
type TestSummary struct {
	Meta
	Status                           TestStatus
	Passed, Failed, Errored, Skipped int
}

// TestFile is the result of one test file.
type TestFile struct {
	Path   string     `json:"path"`
	Status TestStatus `json:"status"`
	Runs   []TestRun  `json:"runs"`
}

// TestRun is the result of one run block.
type TestRun struct {
	Name   string     `json:"name"`
	Status TestStatus `json:"status"`
}

// testMessage is the part of a message that is about tests.
type testMessage struct {
	Abstract map[string][]string `json:"test_abstract,omitzero"`
	File     *testProgress       `json:"test_file,omitempty"`
	Run      *testProgress       `json:"test_run,omitempty"`
	Summary  *testSummary        `json:"test_summary,omitempty"`
}

type testProgress struct {
	Path         string     `json:"path"`
	Run          string     `json:"run,omitempty"`
	Status       TestStatus `json:"status,omitempty"`
	Milliseconds int64      `json:"elapsed,omitempty"`
}

type testSummary struct {
	Status  TestStatus `json:"status"`
	Passed  int        `json:"passed"`
	Failed  int        `json:"failed"`
	Errored int        `json:"errored"`
	Skipped int        `json:"skipped"`
}

func (e TestsFound) wire(m *message) {
	m.Type = "test_abstract"
	m.Abstract = e.Files
}

func (e TestProgress) wire(m *message) {
	progress := &testProgress{e.File, e.Run, e.Status, e.Elapsed.Milliseconds()}
	m.Message = cmp.Or(e.Run, e.File) + "... " + string(e.Status)
	if e.Run == "" {
		m.Type = "test_file"
		m.File = progress
	} else {
		m.Type = "test_run"
		m.Run = progress
	}
}

func (e TestSummary) wire(m *message) {
	m.Type = "test_summary"
	m.Summary = &testSummary{e.Status, e.Passed, e.Failed, e.Errored, e.Skipped}
}

// testEvent returns nil for a message that has no struct.
func (t testMessage) testEvent(meta Meta) Event {
	progress := cmp.Or(t.Run, t.File)
	switch {
	case t.Abstract != nil:
		return TestsFound{meta, t.Abstract}
	case progress != nil:
		return TestProgress{meta, progress.Path, progress.Run, cmp.Or(progress.Status, TestPending), time.Duration(progress.Milliseconds) * time.Millisecond}
	case t.Summary != nil:
		s := t.Summary
		return TestSummary{meta, s.Status, s.Passed, s.Failed, s.Errored, s.Skipped}
	}
	return nil
}
