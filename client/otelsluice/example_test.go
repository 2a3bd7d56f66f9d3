package otelsluice_test

import (
	"context"
	"fmt"
	"log"

	"go.opentelemetry.io/otel"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/client/otelsluice"
	"github.com/sluicemq/sluice/sluicetest"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleTracing() {
	cluster, err := sluicetest.Start(sluicetest.Nodes(1))
	check(err)
	defer cluster.Close()
	servers := cluster.Addr()
	otel.SetTracerProvider(sdk.NewTracerProvider())
	ctx, request := otel.Tracer("shop").Start(context.Background(), "sign up")
	defer request.End()

	c, err := client.Dial(ctx, servers, otelsluice.Tracing(otel.GetTracerProvider()))
	check(err)
	defer c.Close()

	_, err = c.Publish(ctx, "emails", []byte("welcome aboard"))
	check(err)
	check(c.Consume(context.Background(), "emails", func(ctx context.Context, _ *client.Message) error {
		fmt.Println("same trace:", trace.SpanContextFromContext(ctx).TraceID() == request.SpanContext().TraceID())
		return nil
	}, client.MaxMessages(1)))
	// Output: same trace: true
}
