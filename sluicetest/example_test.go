package sluicetest_test

import (
	"context"
	"fmt"
	"log"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/sluicetest"
)

// In a test, sluicetest.New(t) does the same and needs no Close.
func ExampleStart() {
	cluster, err := sluicetest.Start()
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	ctx, c := context.Background(), cluster.Dial()

	if _, err := c.Publish(ctx, "emails", []byte("hello")); err != nil {
		fmt.Println(err)
	}
	cluster.Leader().Kill()

	err = c.Consume(ctx, "emails", func(_ context.Context, m *client.Message) error {
		fmt.Printf("%s\n", m.Body)
		return nil
	}, client.MaxMessages(1))
	if err != nil {
		fmt.Println(err)
	}
	// Output: hello
}

func TestAReminderComesAMinuteLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, began := sluicetest.New(t, sluicetest.InMemory()).Dial(), time.Now()
		if _, err := c.Publish(t.Context(), "reminders", nil, client.Delay(time.Minute)); err != nil {
			t.Fatal(err)
		}
		done := func(context.Context, *client.Message) error { return nil }
		if err := c.Consume(t.Context(), "reminders", done, client.MaxMessages(1)); err != nil || time.Since(began) < time.Minute {
			t.Fatalf("got %v after %v", err, time.Since(began))
		}
	})
}
