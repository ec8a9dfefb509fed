package otelhook_test

import (
	"context"
	"log"

	"go.opentelemetry.io/otel"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/dispatch/otelhook"
)

func ExampleNew() {
	hook, err := otelhook.New(otel.GetTracerProvider(), otel.GetMeterProvider())
	if err != nil {
		log.Fatal(err)
	}
	w, err := toolgrade.Open(context.Background(), ".", toolgrade.WithObserver(hook))
	if err != nil {
		log.Fatal(err)
	}
	defer w.Close()
}
