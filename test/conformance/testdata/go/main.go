// The driver of the Go client. The package comment of test/conformance has its protocol.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sluicemq/sluice/client"
)

// laneLength is more than a scenario sends to one lane at once.
const laneLength = 1 << 14

type command struct {
	id, verb string
	url.Values
}

func (c command) number(name string, otherwise int) int {
	n, err := strconv.Atoi(c.Get(name))
	if err != nil {
		return otherwise
	}
	return n
}

func (c command) duration(name string) time.Duration {
	return time.Duration(c.number(name, 0)) * time.Millisecond
}

type fields map[string]any

// emit writes an event. os.Stdout keeps each write whole.
func (c command) emit(kind string, f fields) {
	form := url.Values{}
	for name, value := range f {
		if value == true {
			value = 1
		}
		if value != false {
			form.Set(name, fmt.Sprint(value))
		}
	}
	fmt.Println(c.id, kind, form.Encode())
}

func (c command) answer(result fields, err error) {
	refusal, typed := errors.AsType[*client.Error](err)
	switch {
	case err == nil:
		c.emit("ok", result)
	case typed:
		c.emit("error", fields{"code": refusal.Code, "message": err, "limit": refusal.Limit, "retry_after_ms": refusal.RetryAfter.Milliseconds()})
	case errors.Is(err, context.DeadlineExceeded):
		c.emit("error", fields{"code": "timeout", "message": err})
	default:
		c.emit("error", fields{"code": "other", "message": err})
	}
}

// registry has what commands have made, by name.
type registry[V any] struct{ entries sync.Map }

func (r *registry[V]) put(name string, v V) { r.entries.Store(name, v) }

func (r *registry[V]) get(name string) V {
	v, _ := r.entries.Load(name)
	return v.(V)
}

var lanes registry[chan command]

func main() {
	for input := bufio.NewReader(os.Stdin); ; {
		line, err := input.ReadString('\n')
		if err != nil {
			return
		}
		parts := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 3)
		values, err := url.ParseQuery(parts[2])
		if err != nil {
			panic(err)
		}
		if c := (command{parts[0], parts[1], values}); c.Has("on") {
			lanes.get(c.Get("on")) <- c
		} else {
			go run(context.Background(), c, nil)
		}
	}
}
