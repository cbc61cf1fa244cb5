package report

import (
	"maps"
	"slices"

	"github.com/tfrun-sdk/tfrun/views"
)

// observeTests keeps the result's list of test files and runs.
func (r *Recorder) observeTests(event views.Event) {
	switch e := event.(type) {
	case views.TestsFound:
		r.result.Tests = nil
		for _, path := range slices.Sorted(maps.Keys(e.Files)) {
			file := views.TestFile{Path: path, Status: views.TestPending, Runs: []views.TestRun{}}
			for _, name := range e.Files[path] {
				file.Runs = append(file.Runs, views.TestRun{Name: name, Status: views.TestPending})
			}
			r.result.Tests = append(r.result.Tests, file)
		}
	case views.TestProgress:
		i := slices.IndexFunc(r.result.Tests, func(file views.TestFile) bool { return file.Path == e.File })
		if i < 0 || e.Status == views.TestPending { // cleaning up after a run does not undo its end
			return
		}
		file := &r.result.Tests[i]
		if e.Run == "" {
			file.Status = e.Status
		}
		for j := range file.Runs {
			if file.Runs[j].Name == e.Run {
				file.Runs[j].Status = e.Status
			}
		}
	}
}
