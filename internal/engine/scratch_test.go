package engine_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

func TestScratchBackendSettingsAreLiteral(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		const path = `"a$${b}${c}%{d}"`
		scratch := engine.Scratch{Engine: &engine.Engine{Name: e.Name, Version: e.Version, Path: e.Path(t)}, Dir: t.TempDir(), Env: testenv.Env(t)}
		err := scratch.SetUpBackend(t.Context(), engine.LocalBackend, []byte(`{"path":`+path+`}`))
		record, _ := os.ReadFile(filepath.Join(scratch.DataDir(), engine.StateFileName))
		if err != nil || !strings.Contains(string(record), path) {
			t.Errorf("got %v and %s", err, record)
		}
	})
}
