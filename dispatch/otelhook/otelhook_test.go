package otelhook_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/dispatch/otelhook"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestSpansAndMetrics(t *testing.T) {
	spans, reader := tracetest.NewSpanRecorder(), metric.NewManualReader()
	hook, err := otelhook.New(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)), metric.NewMeterProvider(metric.WithReader(reader)))
	testenv.OK(t, err)
	put := contract.Must(contract.Func("put", contract.Spec{}, func(ctx context.Context, _ map[string]string) (string, error) {
		return trace.SpanContextFromContext(ctx).SpanID().String(), nil
	}))
	d, err := dispatch.New(dispatch.Config{Gate: gate.Ceiling(contract.High), Tools: []contract.Tool{put}, Observers: []dispatch.Observer{hook}})
	testenv.OK(t, err)
	calls := []dispatch.Call{{ID: "c1", Name: "put", Args: []byte(`{"key":"hunter2"}`)}}
	inHandler := d.Batch(t.Context(), calls)[0].Result.Text
	d.ReadOnly().Session("run").Batch(t.Context(), append(calls, dispatch.Call{Name: "made_up"}))
	later := dispatch.AnswerFunc(func(context.Context, dispatch.Question) (dispatch.Answer, error) { return dispatch.Later, nil })
	d.Under(gate.Basic{Default: gate.Ask}).Session("run").WithApprover(later).Batch(t.Context(), calls)

	for i, wants := range [][]string{
		{"execute_tool put Unset " + inHandler, "gen_ai.operation.name=execute_tool", "gen_ai.tool.name=put", "gen_ai.tool.call.id=c1"},
		{"execute_tool put Error", "error.type=refused", "gen_ai.conversation.id=run"},
		{"execute_tool Error"},
		{"execute_tool put Unset", "toolgrade.outcome=pending"},
	} {
		span := spans.Ended()[i]
		set := attribute.NewSet(span.Attributes()...)
		got := fmt.Sprintln(span.Name(), span.Status().Code, span.SpanContext().SpanID(), set.Encoded(attribute.DefaultEncoder()))
		for _, want := range wants {
			if !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
				t.Errorf("want %s and no argument in %s", want, got)
			}
		}
	}
	var collected metricdata.ResourceMetrics
	testenv.OK(t, reader.Collect(t.Context(), &collected))
	m := collected.ScopeMetrics[0].Metrics[0]
	var names []string
	for _, point := range m.Data.(metricdata.Histogram[float64]).DataPoints {
		name, _ := point.Attributes.Value("gen_ai.tool.name")
		names = append(names, name.AsString())
	}
	slices.Sort(names)
	if got := m.Name + " " + strings.Join(names, " "); got != "gen_ai.execute_tool.duration _OTHER put put put" {
		t.Errorf("the metric and its tools are %s", got)
	}
}
