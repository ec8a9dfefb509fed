// Package otelhook reports a dispatcher's calls to OpenTelemetry, following the GenAI semantic conventions for
// tool execution. It is a package of its own so that only programs that want OpenTelemetry link it.
//
// Call [New], and give its observer to toolgrade.WithObserver or to a dispatcher's Config:
//
//	hook, err := otelhook.New(otel.GetTracerProvider(), otel.GetMeterProvider())
//	w, err := toolgrade.Open(ctx, dir, toolgrade.WithObserver(hook))
//
// # What is not enforced
//
// It decides nothing, and is no audit log: a provider may sample or drop what it is given. The ids of calls and
// sessions, and the names of principals, go into spans as the host gave them.
package otelhook

import (
	"cmp"
	"context"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/toolgrade/toolgrade/dispatch"
)

const (
	scope     = "github.com/toolgrade/toolgrade"
	operation = "execute_tool"
)

type hook struct {
	tracer   trace.Tracer
	duration metric.Float64Histogram
}

// New returns an observer that makes a span "execute_tool NAME" for each call, and
// records its time in the histogram gen_ai.execute_tool.duration. Neither holds
// arguments, results or a tool's error text.
func New(traces trace.TracerProvider, metrics metric.MeterProvider) (dispatch.Observer, error) {
	duration, err := metrics.Meter(scope).Float64Histogram("gen_ai.execute_tool.duration",
		metric.WithUnit("s"), metric.WithDescription("How long a call of a tool took."),
		metric.WithExplicitBucketBoundaries(
			0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28, 2.56, 5.12, 10.24, 20.48, 40.96, 81.92))
	if err != nil {
		return nil, err
	}
	return &hook{traces.Tracer(scope), duration}, nil
}

type spanKey struct{ *hook }

func (h *hook) Start(ctx context.Context, _ dispatch.Call) context.Context {
	ctx, span := h.tracer.Start(ctx, operation, trace.WithSpanKind(trace.SpanKindInternal),
		trace.WithAttributes(attribute.String("gen_ai.operation.name", operation)))
	return context.WithValue(ctx, spanKey{h}, span)
}

func (h *hook) End(ctx context.Context, r dispatch.Record) {
	span := ctx.Value(spanKey{h}).(trace.Span)
	// The name is required, but one that a model made up would give the metric unbounded cardinality.
	name := cmp.Or(r.Contract.Name(), "_OTHER")
	common := []attribute.KeyValue{
		attribute.String("gen_ai.operation.name", operation),
		attribute.String("gen_ai.tool.name", name),
		attribute.String("gen_ai.tool.type", "function"),
		attribute.String("toolgrade.effect", r.Decision.Effect.String()),
		attribute.String("toolgrade.outcome", r.Outcome),
	}
	if r.Contract.Name() != "" {
		span.SetName(operation + " " + name)
		common = append(common, attribute.String("toolgrade.provenance", r.Contract.Provenance().String()))
	}
	if r.Outcome != "ok" && r.Outcome != "dropped" && r.Outcome != "pending" {
		common = append(common, attribute.String("error.type", r.Outcome))
		span.SetStatus(codes.Error, r.Outcome)
	}
	span.SetAttributes(common...)
	span.SetAttributes(
		attribute.String("toolgrade.risk", r.Contract.Risk().String()),
		attribute.String("toolgrade.principal", strings.Join(r.Principals, "/")),
		attribute.String("toolgrade.rule", r.Decision.Source),
		attribute.Bool("toolgrade.speculative", r.Speculative),
		attribute.Int("toolgrade.attempts", r.Attempts),
	)
	if r.Call.ID != "" {
		span.SetAttributes(attribute.String("gen_ai.tool.call.id", r.Call.ID))
	}
	if r.Session != "" {
		span.SetAttributes(attribute.String("gen_ai.conversation.id", r.Session))
	}
	h.duration.Record(ctx, r.Duration.Seconds(), metric.WithAttributes(common...))
	span.End()
}
