package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
)

// maxPage is the most that a route gives in one answer.
const maxPage = 1000

func queuePath(queue string) string { return "/v1/queues/" + url.PathEscape(queue) }

// queryOf leaves out the parameters that are empty.
func queryOf(parameters map[string]string) url.Values {
	q := url.Values{}
	for name, value := range parameters {
		if value != "" {
			q.Set(name, value)
		}
	}
	return q
}

// ask calls a route of the HTTP API, and decodes its answer.
func ask[Document any](ctx context.Context, c *Client, method, path string, query url.Values) (document Document, _ error) {
	target := url.URL{RawQuery: query.Encode()}
	answer, err := c.Do(ctx, method, path+target.String(), nil)
	if err != nil {
		return document, err
	}
	decoder := json.NewDecoder(bytes.NewReader(answer))
	decoder.UseNumber() // a JMS property may be a long, which a float64 cannot hold
	if err := decoder.Decode(&document); err != nil {
		return document, fmt.Errorf("%s %s: the node's answer cannot be read: %w", method, path, err)
	}
	return document, nil
}
