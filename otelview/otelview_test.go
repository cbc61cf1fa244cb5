package otelview_test

import (
	"slices"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/otelview"
)

func TestSpansOfARunAndOfItsAttach(t *testing.T) {
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		dir := testenv.Dir(t, `
resource "terraform_data" "good" {}
resource "terraform_data" "bad" {
  input = terraform_data.good.id
  provisioner "local-exec" { command = "exit 3" }
}`)
		env := testenv.Env(t)
		for _, pass := range []string{"the run", "the same id again"} {
			recorded := tracetest.NewSpanRecorder()
			provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorded))
			ctx, caller := provider.Tracer("host").Start(t.Context(), "request")
			host := command.Host{Dir: dir, Engine: e.Path(t), Env: env, View: otelview.New(provider)}
			_, _ = command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true, RunID: "one"}}.Run(ctx) // the spans show the failure

			names := map[trace.SpanID]string{caller.SpanContext().SpanID(): "request"}
			for _, span := range recorded.Ended() {
				names[span.SpanContext().SpanID()] = span.Name()
			}
			var got []string
			for _, span := range recorded.Ended() {
				got = append(got, names[span.Parent().SpanID()]+" > "+span.Name()+": "+span.Status().Code.String())
				if span.EndTime().Before(span.StartTime()) {
					t.Errorf("%s: %s ends before it starts", pass, span.Name())
				}
			}
			want := []string{
				"tfrun apply > plan: Unset",
				"apply > create terraform_data: Unset",
				"apply > create terraform_data: Error",
				"tfrun apply > apply: Error",
				"request > tfrun apply: Error",
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s: got %q", pass, got)
			}
		}
	})
}
