package grpcguard

import (
	"context"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluicemq/sluice/client/middleware"
	"github.com/sluicemq/sluice/internal/testkit"
)

func TestACancelAtTheDeadlineIsATimeout(t *testing.T) {
	for left, want := range map[time.Duration]middleware.Outcome{time.Millisecond: middleware.Failed, time.Hour: middleware.Abandoned} {
		ctx, cancel := context.WithTimeout(t.Context(), left)
		cancel()
		testkit.Equal(t, "a cancel with "+left.String()+" left", outcomeOf(ctx, context.Canceled), want)
	}
}

func TestACallThatIsTurnedAwayIsNoSuccess(t *testing.T) {
	testkit.Equal(t, "the outcome", outcomeOf(t.Context(), status.Error(codes.ResourceExhausted, "busy")), middleware.Throttled)
}
