package presence

import (
	"context"
	"encoding/json"
	"maps"
	"math"
	"slices"

	"github.com/sluicemq/sluice/internal/replica"
)

const (
	censusTopic  = "presence"
	changesTopic = "presence-changes"
)

// Directory asks all the nodes about their parties, and answers for this one.
type Directory struct {
	replica *replica.Replica
	own     *Registry
}

// NewDirectory comes before the replica's Start.
func NewDirectory(r *replica.Replica, own *Registry) *Directory {
	d := &Directory{r, own}
	r.Host().Handle(censusTopic, answerWith(d.ownPage))
	r.Host().Handle(changesTopic, answerWith(func(from map[string]position) update { return own.since(from[r.Name()]) }))
	return d
}

// pageRequest asks each node for its parties after some serial.
type pageRequest struct {
	After           map[string]uint64
	Follow, Figures bool
}

// nothingMore is the serial for a node that has given its last page.
const nothingMore = math.MaxUint64 - 1

func (d *Directory) ownPage(request pageRequest) page {
	found := d.own.page(request.After[d.replica.Name()], request.Follow)
	for i, p := range found.Parties {
		if request.Figures && p.Measure != nil {
			found.Parties[i] = new(*p)
			found.Parties[i].Figures = p.Measure()
		}
	}
	return found
}

// Census lists the parties of the nodes that answer, with the figures of consumers if they are asked for.
func (d *Directory) Census(ctx context.Context, figures bool) (parties []*Party) {
	lists := d.list(ctx, pageRequest{Figures: figures})
	for _, node := range slices.Sorted(maps.Keys(lists)) {
		parties = append(parties, lists[node].Parties...)
	}
	return parties
}

// list joins each node's pages into one, at the position of the first. It leaves out a node that misses any.
func (d *Directory) list(ctx context.Context, request pageRequest) map[string]page {
	lists := ask[page](ctx, d.replica, censusTopic, request)
	for {
		request.After = map[string]uint64{}
		more := false
		for node, list := range lists {
			if request.After[node] = nothingMore; list.More {
				request.After[node], more = list.Parties[len(list.Parties)-1].Serial, true
			}
		}
		if !more {
			return lists
		}
		pages := ask[page](ctx, d.replica, censusTopic, request)
		for node, list := range lists {
			if next := pages[node]; next.Run == list.Run {
				lists[node] = page{list.position, append(list.Parties, next.Parties...), next.More}
			} else if list.More {
				delete(lists, node)
			}
		}
	}
}

func ask[Answer any](ctx context.Context, r *replica.Replica, topic string, request any) map[string]Answer {
	ctx, cancel := context.WithTimeout(ctx, replica.CatchUpWait)
	defer cancel()
	encoded, _ := json.Marshal(request) // our requests are plain data
	answers := map[string]Answer{}
	for node, reply := range r.Host().AskAll(ctx, topic, encoded) {
		var answer Answer
		if json.Unmarshal(reply, &answer) == nil {
			answers[node] = answer
		}
	}
	return answers
}

func answerWith[Request, Answer any](answer func(Request) Answer) func(context.Context, []byte) ([]byte, error) {
	return func(_ context.Context, encoded []byte) ([]byte, error) {
		var request Request
		if err := json.Unmarshal(encoded, &request); err != nil {
			return nil, err
		}
		return json.Marshal(answer(request))
	}
}
