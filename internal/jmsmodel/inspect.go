package jmsmodel

import (
	"bytes"
	"compress/zlib"
	"io"
	"strconv"
	"strings"

	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
)

// maxInflated bounds what is shown of a compressed map.
const maxInflated = 1 << 20

// NativeID returns the number in the JMSMessageID of a message that was sent without one.
func NativeID(id string) (number uint64, ok bool) {
	digits, native := strings.CutPrefix(id, nativeConnection+":0:0:")
	number, err := strconv.ParseUint(digits, 10, 64)
	return number, native && err == nil
}

func (f Form) String() string {
	return map[Form]string{Empty: "empty", Bytes: "bytes", Map: "map", Object: "object", Stream: "stream", Text: "text"}[f]
}

// MapBody decodes the body of a MapMessage. It reports false for any other, and for one that is unreadable or too large.
func (m *Message) MapBody() (entries []javaio.Entry, ok bool) {
	body := m.Body
	if m.Form != Map || len(body) == 0 {
		return nil, m.Form == Map
	}
	if m.Compressed {
		inflater, err := zlib.NewReader(bytes.NewReader(body))
		if err != nil {
			return nil, false
		}
		if body, err = io.ReadAll(io.LimitReader(inflater, maxInflated)); err != nil {
			return nil, false
		}
	}
	c := javaio.NewReader(body)
	c.Entries(&entries)
	return entries, c.Err() == nil
}
