package diags_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfrun-sdk/tfrun/diags"
)

func Example() {
	var problems diags.Diagnostics
	problems.Warn("Old provider", "")
	problems.Fail(&diags.StateLockedError{Who: "ci@runner"}, "Cannot lock the state", "Try again later.")

	err := problems.Err()
	if locked, ok := errors.AsType[*diags.StateLockedError](err); ok {
		fmt.Println(diags.KindOf(err), "by", locked.Who)
	}
	fmt.Println(err)
	// Output:
	// state_locked by ci@runner
	// Cannot lock the state: Try again later.
}

func TestSortsAndFolds(t *testing.T) {
	var problems diags.Diagnostics
	at := func(file string, line int) diags.Diagnostic {
		return diags.Diagnostic{Severity: diags.SeverityError, Summary: "bad", Range: &diags.Range{Filename: file, Start: diags.Pos{Line: line}}}
	}
	problems.Add(at("b.tf", 1), at("a.tf", 10), at("a.tf", 9))
	for range 900 {
		problems.Fail(nil, "execution halted", "")
	}
	problems.Warn("careful", "")
	var got []string
	for _, d := range problems.Folded().Sorted() {
		got = append(got, d.String())
	}
	if diff := cmp.Diff([]string{"careful", "execution halted (900 times)", "a.tf:9: bad", "a.tf:10: bad", "b.tf:1: bad"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestTakesEveryKindOfError(t *testing.T) {
	var problems diags.Diagnostics
	problems.Warn("careful", "")
	if problems.AddError(nil); problems.Err() != nil {
		t.Fatal("warnings alone are an error")
	}
	_, mistakes := hclsyntax.ParseConfig([]byte("a = \n"), "main.tf", hcl.InitialPos)
	problems.AddError(errors.Join(mistakes, fmt.Errorf("both %w and %w", fs.ErrNotExist, fs.ErrClosed), errors.New("bell\a")))

	var again diags.Diagnostics
	again.AddError(problems.Err())
	err := again.Err()
	if len(again) != 4 || !errors.Is(err, fs.ErrClosed) || diags.KindOf(err) != diags.KindInvalidConfig ||
		!strings.Contains(err.Error(), "main.tf:1:5") || !strings.Contains(err.Error(), `bell\u0007`) {
		t.Errorf("%d diagnostics: %v", len(again), err)
	}
}

func TestCausesSurviveJSON(t *testing.T) {
	text, _ := json.Marshal(diags.CausesOf(errors.Join(&diags.ResourceFailedError{Addresses: []string{"a.b"}}, &diags.StateNotSavedError{Path: "p"})))
	var causes diags.Causes
	if err := json.Unmarshal(text, &causes); err != nil {
		t.Fatal(err)
	}
	failed, ok := errors.AsType[*diags.ResourceFailedError](causes.Err())
	if !ok || failed.Addresses[0] != "a.b" || diags.KindOf(causes.Err()) != diags.KindStateNotSaved || (diags.Causes{}).Err() != nil {
		t.Errorf("%s gave %v", text, causes.Err())
	}
}
