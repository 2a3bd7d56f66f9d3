package observe

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/replica"
)

// SilentNode is a member that gave no answer.
type SilentNode struct {
	Node string `json:"node"`
	// Why continues a sentence that begins with the node.
	Why string `json:"why"`
}

// polled is the outcome of a question to all the nodes.
type polled[Answer any] struct {
	answers map[string]Answer
	silent  []SilentNode
}

// poll is askAll for a question that came with the level Stepwise, and whose answer must say who is missing from it.
func poll[Answer any](ctx context.Context, o *Observer, topic, request string) polled[Answer] {
	var status cluster.Status
	var probing sync.WaitGroup // side by side, or a silent node would be waited for twice
	probing.Go(func() { status = o.replica.Host().Status(ctx) })
	p := polled[Answer]{answers: ask[Answer](ctx, o, topic, request), silent: []SilentNode{}}
	probing.Wait()
	for _, member := range status.Nodes {
		if _, answered := p.answers[member.Name]; answered || member.Role == cluster.RoleJoining {
			continue
		}
		why := fmt.Sprintf("did not answer within %s", replica.CatchUpWait)
		if member.Version != "" && member.Level < uint32(codec.Stepwise) {
			why = fmt.Sprintf("runs version %s, which cannot answer until it is upgraded", member.Version)
		}
		p.silent = append(p.silent, SilentNode{member.Name, why})
	}
	return p
}

func (p polled[Answer]) includes(node string) bool {
	_, answered := p.answers[node]
	return answered || slices.ContainsFunc(p.silent, func(n SilentNode) bool { return n.Node == node })
}

func (p polled[Answer]) inOrder() (answers []Answer) {
	for _, node := range slices.Sorted(maps.Keys(p.answers)) {
		answers = append(answers, p.answers[node])
	}
	return answers
}

// askAll returns the answers of the nodes that give one in time, in the order of their names.
func askAll[Answer any](ctx context.Context, o *Observer, topic, request string) []Answer {
	return polled[Answer]{answers: ask[Answer](ctx, o, topic, request)}.inOrder()
}

func ask[Answer any](ctx context.Context, o *Observer, topic, request string) map[string]Answer {
	ctx, cancel := context.WithTimeout(ctx, replica.CatchUpWait)
	defer cancel()
	answers := map[string]Answer{}
	for node, reply := range o.replica.Host().AskAll(ctx, topic, []byte(request)) {
		var answer Answer
		if json.Unmarshal(reply, &answer) == nil {
			answers[node] = answer
		}
	}
	return answers
}

// answerWith makes a node's side of askAll.
func answerWith[Answer any](answer func(request string) Answer) func(context.Context, []byte) ([]byte, error) {
	return func(_ context.Context, request []byte) ([]byte, error) { return json.Marshal(answer(string(request))) }
}
