package client

import (
	"context"
	"errors"
	"regexp"
	"slices"

	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/transport/wire"
)

const (
	parentHeader, stateHeader = "traceparent", "tracestate"
	// maxTraceField is how much of a tracestate the standard asks everyone to pass on.
	maxTraceField = 512
)

// A later version of traceparent may add fields. No id is all zeros.
var (
	wellFormedParent = regexp.MustCompile(`^(00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}|(0[1-9a-f]|[1-9a-f][0-9a-f])-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}(-[!-~]*)?)$`)
	forbiddenParent  = regexp.MustCompile(`^(ff|..-0{32}|.{36}0{16})`)
)

// Trace is a W3C trace context, as the headers traceparent and tracestate carry it. The zero value is none.
type Trace struct{ Parent, State string }

type traceKey struct{}

// WithTrace returns a context whose publishes carry the trace, unless they have a traceparent header of their own.
// A handler's context has that of its message. One that is not valid counts as none.
func WithTrace(ctx context.Context, t Trace) context.Context {
	if len(t.Parent) > maxTraceField || !wellFormedParent.MatchString(t.Parent) || forbiddenParent.MatchString(t.Parent) {
		t = Trace{}
	} else if len(t.State) > maxTraceField {
		t.State = ""
	}
	return context.WithValue(ctx, traceKey{}, t)
}

// TraceFrom returns the trace that a context has from [WithTrace] or from a handler's message.
func TraceFrom(ctx context.Context) Trace {
	t, _ := ctx.Value(traceKey{}).(Trace)
	return t
}

// Tracer records spans. It is called from many goroutines.
type Tracer interface {
	// Send begins the span of a publish, and returns the trace that its message is to carry.
	Send(ctx context.Context, destination string) (t Trace, end func(error))
	// Process begins the span of a handler, and returns its context. ctx has the message's trace, and source
	// is what Consume was given. A handler that snoozes has not failed.
	Process(ctx context.Context, source string, m *Message) (_ context.Context, end func(error))
}

// trace adds the trace of ctx to m. end is nil unless it has begun a span.
func (s *settings) trace(ctx context.Context, m *wire.Message) (end func(error)) {
	t := TraceFrom(ctx)
	if s.tracer != nil {
		t, end = s.tracer.Send(ctx, string(m.To))
	}
	has := func(name string) bool {
		return slices.ContainsFunc(m.Headers, func(h wire.Header) bool { return h.Name == name })
	}
	// A trace is not worth the refusal of a message that has all the headers that it may.
	if t.Parent == "" || has(parentHeader) || len(m.Headers)+2 > message.MaxHeaders {
		return end
	}
	m.Headers = append(m.Headers, wire.Header{Name: parentHeader, Value: t.Parent})
	if t.State != "" && !has(stateHeader) {
		m.Headers = append(m.Headers, wire.Header{Name: stateHeader, Value: t.State})
	}
	return end
}

var errUnfinished = errors.New("the handler panicked, or ended its goroutine")

// handle runs the handler in the trace of its message.
func (k *consumer) handle(m *Message) error {
	ctx, tracer := k.handlerContext, k.client.tracer
	if parent, traced := m.Headers[parentHeader]; traced {
		ctx = WithTrace(ctx, Trace{parent, m.Headers[stateHeader]})
	}
	if tracer == nil {
		return k.handler(ctx, m)
	}
	ctx, end := tracer.Process(ctx, k.source.From, m)
	failure := errUnfinished
	defer func() { end(failure) }()
	err := k.handler(ctx, m)
	if failure = nil; outcomeOf(err).failed() {
		failure = err
	}
	return err
}
