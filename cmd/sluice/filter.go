package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluicemq/sluice/client"
)

// once refuses a flag that is given again, where the last would win unseen.
type once struct {
	pflag.Value
	given bool
}

func (o *once) Set(text string) error {
	if o.given {
		return errors.New("the flag is given twice; give it once")
	}
	o.given = true
	return o.Value.Set(text)
}

// narrowingFlag refuses an empty value. That is most often a variable that was not set, and would choose everything.
func narrowingFlag(flags *pflag.FlagSet, into *string, name, help string) {
	flags.Var(&once{Value: &value{"string", "", func(text string) error {
		if *into = text; text == "" || name != "key" && strings.TrimSpace(text) == "" {
			return errors.New("it is empty; give it a value, or leave the flag out")
		}
		return nil
	}}}, name, help)
}

// filterFlags adds those that every command on a queue's messages has. A count of 0 means all.
func filterFlags(flags *pflag.FlagSet, f *client.Filter, count int64) {
	narrowingFlag(flags, &f.ID, "id", "only the message with this `ID`, a number or a JMSMessageID")
	narrowingFlag(flags, &f.Key, "key", "only the messages of this `KEY`")
	narrowingFlag(flags, &f.Where, "where", "only those whose headers and properties pass this JMS `SELECTOR`")
	narrowingFlag(flags, &f.Origin, "origin", "only those that failed in this `QUEUE`")
	states := choice(func(state string) { f.State = state }, "", client.StateReady, client.StateDelayed, client.StateUnacked, client.StateAcked)
	flags.Var(&once{Value: states}, "state", "only those in this state")
	intFlag(flags, &f.Count, "count", count, 1, math.MaxInt64, "most messages to choose")
}

func sinceFlag(flags *pflag.FlagSet, f *client.Filter) {
	durationFlag(flags, &f.Since, "since", 0, minDuration, "of the acked messages, only those acked within this long")
}

// noteMissing passes on the node's guess for a flag that names no queue. That is no error: the queue may have
// been deleted, or be about to be made.
func noteMissing(cmd *cobra.Command, c *client.Client, remark, queue string) {
	if queue == "" {
		return
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), requestTimeout)
	defer cancel()
	_, err := c.Do(ctx, http.MethodGet, queuePath(queue), nil)
	if refused, ok := errors.AsType[*client.Error](err); ok && errors.Is(err, client.ErrNotFound) {
		fmt.Fprintln(os.Stderr, printable(fmt.Sprintf("sluice: %s: %s", remark, refused.Message)))
	}
}
