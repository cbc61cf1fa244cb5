package command_test

import (
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.RunWithEngineExamples(m) }
