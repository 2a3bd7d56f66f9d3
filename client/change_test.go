package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/testkit"
)

func TestAnEmptyFilterChangesNothing(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "plain")
		f.Number(3)
		_, purge := f.Client.Purge(f.Ctx, f.Queue, client.Filter{})
		_, redrive := f.Client.Redrive(f.Ctx, f.Queue, client.Filter{Expired: true})
		_, move := f.Client.Move(f.Ctx, f.Queue, "other", client.Filter{})
		for _, err := range []error{purge, redrive, move, f.Client.PauseKey(f.Ctx, f.Queue, "")} {
			testkit.Equal(t, "refused", errors.Is(err, client.ErrBadRequest), true)
		}
		for _, options := range [][]client.ChangeOption{{client.DryRun()}, nil} {
			result, err := f.Client.Purge(f.Ctx, f.Queue, client.Filter{All: true}, options...)
			f.Must(err)
			testkit.Equal(t, "purged", result.Done, 3)
		}
		awaitEmpty(f)
	})
}

func TestPeekPagesToItsCount(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "plain")
		f.Number(2100)
		for count, want := range map[int64]int{0: 2100, 1000: 1000, 1001: 1001} {
			var ids []uint64
			for m, err := range f.Client.Peek(f.Ctx, f.Queue, client.Filter{Count: count}) {
				f.Must(err)
				ids = append(ids, m.ID)
			}
			slices.Sort(ids)
			testkit.Equal(t, "messages", [2]int{len(ids), len(slices.Compact(ids))}, [2]int{want, want})
		}
	})
}

func TestAChangeOutlastsItsNodeAndIsMadeOnce(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUpOnThree(t, "plain")
		f.Number(50)
		followers := f.Cluster.Followers()
		leader := f.Cluster.Leader()
		f = f.Dial(leader.Addr() + "," + followers[0].Addr() + "," + followers[1].Addr())
		// The leader logs the request, and is lost before it has a majority for it.
		followers[0].Kill()
		followers[1].Kill()
		ended := make(chan error)
		var result client.Result
		go func() {
			var err error
			result, err = f.Client.Move(f.Ctx, f.Queue, "other", client.Filter{Count: 20})
			ended <- err
		}()
		time.Sleep(50 * time.Millisecond)
		leader.Kill()
		followers[0].Restart()
		leader.Restart()
		f.Must(<-ended)
		testkit.Equal(t, "moved", result.Done, 20)
		testkit.Equal(t, "left", f.Info().Ready, 30)
	})
}

func TestOneMessageIsFoundPausedAndReplayed(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "plain", client.Name("support"))
		f.Configure("keep_acked: 1h")
		id := fmt.Sprint(f.Publish("hello", client.Key("a&b")))
		f.Must(f.Client.PauseKey(f.Ctx, f.Queue, "a&b"))
		found, err := f.Client.Message(f.Ctx, id)
		f.Must(err)
		testkit.Equal(t, "cause", found[0].HeldBack[0].Cause, "key_paused")
		f.Must(f.Client.ResumeKey(f.Ctx, f.Queue, "a&b"))
		f.Must(f.Client.Consume(f.Ctx, f.Queue, func(context.Context, *client.Message) error { return nil }, client.MaxMessages(1)))

		result, err := f.Client.Replay(f.Ctx, f.Queue, client.Filter{Since: 90 * time.Minute})
		f.Must(err)
		testkit.Equal(t, "replayed", result.Done, 1)
		f.Must(f.Client.CancelOperation(f.Ctx, result.Operation))
		var actions []string
		for record, err := range f.Client.Audit(f.Ctx, time.Hour) {
			f.Must(err)
			actions = append(actions, record.Action)
		}
		testkit.Equal(t, "the latest acts", strings.Join(actions[:3], " "), "replay resume pause")

		f.Set("schedules: {hourly: {every: 1h, queue: ticks}}")
		schedules, err := f.Client.Schedules(f.Ctx)
		f.Must(err)
		answer, err := f.Client.Do(f.Ctx, http.MethodGet, "/v1/schedules", nil)
		f.Must(err)
		again, err := json.Marshal(schedules)
		f.Must(err)
		testkit.Equal(t, "schedules", string(again)+"\n", string(answer))
	})
}

// fields lists the paths of a document's JSON keys, with their options.
func fields(of reflect.Type) (paths []string) {
	for of.Kind() == reflect.Pointer || of.Kind() == reflect.Slice {
		of = of.Elem()
	}
	if of.Kind() != reflect.Struct {
		return nil
	}
	for _, field := range reflect.VisibleFields(of) {
		if tag := field.Tag.Get("json"); tag != "" && tag != "next,omitempty" { // Peek keeps the cursor to itself
			paths = append(paths, tag)
			for _, inner := range fields(field.Type) {
				paths = append(paths, tag+"."+inner)
			}
		}
	}
	return paths
}

// The client imports no server code, so it has its own copy of each document.
func TestTheClientsDocumentsHaveTheNodesFields(t *testing.T) {
	for _, pair := range [][2]any{
		{client.FoundMessage{}, admin.FoundMessage{}}, {client.ConnectionList{}, admin.ConnectionPage{}},
		{client.Schedule{}, admin.ScheduleInfo{}}, {client.AuditRecord{}, admin.AuditRecord{}},
	} {
		testkit.Equal(t, "fields", fmt.Sprint(fields(reflect.TypeOf(pair[0]))), fmt.Sprint(fields(reflect.TypeOf(pair[1]))))
	}
}
