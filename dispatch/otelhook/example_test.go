package otelhook_test

import (
	"context"
	"fmt"
	"log"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/dispatch/otelhook"
	"github.com/toolgrade/toolgrade/gate"
)

func ExampleNew() {
	spans := tracetest.NewSpanRecorder() // stands in for an exporter
	hook, err := otelhook.New(trace.NewTracerProvider(trace.WithSpanProcessor(spans)), otel.GetMeterProvider())
	if err != nil {
		log.Fatal(err)
	}
	clock := contract.Must(contract.Func("clock", contract.Spec{},
		func(context.Context, struct{}) (string, error) { return "noon", nil }))

	// For a workspace, pass toolgrade.WithObserver(hook) to Open.
	d, err := dispatch.New(dispatch.Config{
		Gate: gate.Ceiling(contract.High), Tools: []contract.Tool{clock}, Observers: []dispatch.Observer{hook},
	})
	if err != nil {
		log.Fatal(err)
	}
	d.Batch(context.Background(), []dispatch.Call{{Name: "clock"}})
	fmt.Println(spans.Ended()[0].Name())
	// Output: execute_tool clock
}
