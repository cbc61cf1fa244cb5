package tfruntest_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/tfrun-sdk/tfrun/tfruntest"
	"github.com/tfrun-sdk/tfrun/views"
)

func ExampleReplay() {
	recording, err := os.Open("testdata/apply.jsonl")
	if err != nil {
		log.Fatal(err)
	}
	defer recording.Close()

	view := views.Func(func(_ context.Context, event views.Event) error {
		if e, ok := event.(views.Progress); ok {
			fmt.Println(e.Resource.Address, e.Action, e.Stage)
		}
		return nil
	})
	result, err := tfruntest.Replay(context.Background(), recording, view)
	fmt.Println(result.Status, err)
	// Output:
	// terraform_data.web create start
	// terraform_data.web create complete
	// succeeded <nil>
}
