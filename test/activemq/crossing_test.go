//go:build activemq

package activemq

import (
	"context"
	"maps"
	"slices"
	"testing"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/test/proc"
)

// Each protocol, on a node of its own, sends the same text and bytes to the queue
// from.ITSELF.OTHER for both others, and checks what they sent.
func TestMessagesCrossBetweenAllThreeProtocols(t *testing.T) {
	t.Parallel()
	bodies := []string{"hé 😀", "\x00\xff\x01"}
	headers := map[string]string{"trace": "7", "JMSCorrelationID": "c1"}
	nodes := proc.Start(t, 3).Nodes
	ctx, cancel := context.WithTimeout(t.Context(), programTimeout)
	defer cancel()
	native, err := client.Dial(ctx, nodes[0].Addr())
	if err != nil {
		t.Fatal(err)
	}
	defer native.Close()

	for _, queue := range []string{"from.native.jms", "from.native.stomp"} {
		for _, body := range bodies {
			_, err := native.Publish(ctx, queue, []byte(body), client.Header("trace", "7"), client.Header("JMSCorrelationID", "c1"))
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	output(t, command(t, python, "-B", "testdata/crossing.py", listenersOf(nodes[1]).stomp, "send"))
	output(t, java(t, "Crossing", listenersOf(nodes[2]).url()))
	output(t, command(t, python, "-B", "testdata/crossing.py", listenersOf(nodes[1]).stomp, "check"))
	for _, queue := range []string{"from.jms.native", "from.stomp.native"} {
		var got []string
		err := native.Consume(ctx, queue, func(_ context.Context, m *client.Message) error {
			if got = append(got, string(m.Body)); !maps.Equal(m.Headers, headers) {
				t.Errorf("%s: the headers are %v", queue, m.Headers)
			}
			return nil
		}, client.MaxMessages(len(bodies)))
		if err != nil || !slices.Equal(got, bodies) {
			t.Errorf("%s: got %q, %v", queue, got, err)
		}
	}
}
