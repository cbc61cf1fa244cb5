package plugin_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/views"
)

// envMode turns the test binary into a view plugin.
const envMode = "TFRUN_VIEW_TEST_MODE"

// scriptedView behaves as its mode says, and leaves what it saw in its working directory.
type scriptedView struct {
	mode          string
	events, diffs strings.Builder
}

func describe(event views.Event) string { return fmt.Sprintf("%T %s\n", event, views.Marshal(event)) }

func save(name, text string) error { return os.WriteFile(name, []byte(text), 0o600) }

func (v *scriptedView) Render(ctx context.Context, event views.Event) error {
	if err := save("pid", strconv.Itoa(os.Getpid())); err != nil {
		return err
	}
	switch v.mode {
	case "panic":
		panic("told to")
	case "exit":
		os.Exit(3)
	case "fail":
		return errors.New("the disk is full")
	case "hang":
		time.Sleep(time.Hour)
	case "crawl":
		time.Sleep(800 * time.Millisecond)
	}
	fmt.Println("chatter on stdout")
	v.events.WriteString(describe(event))
	if ready, ok := event.(views.PlanReady); ok {
		diff, _ := ready.Diff(ctx)
		v.diffs.WriteString(diff)
	}
	if _, finished := event.(views.Finished); finished && v.mode == "fail on the result" {
		return errors.New("the disk is full")
	}
	return nil
}

func (v *scriptedView) Close() error {
	if v.mode == "fail to close" {
		return errors.New("the disk is full")
	}
	var names strings.Builder
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		names.WriteString(name + "\n")
	}
	return errors.Join(save("events", v.events.String()), save("diffs", v.diffs.String()), save("env", names.String()), save("closed", "yes"))
}
