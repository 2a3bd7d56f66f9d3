package envoy

import (
	"unicode/utf8"

	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sluicemq/sluice/internal/ratelimit"
)

// entryValues leads from a RateLimitRequest through its descriptors and their entries to each value.
var entryValues = []protowire.Number{2, 1, 2}

// codec takes descriptor values that are not UTF-8. Envoy sends a header's bytes as they came, and protobuf
// refuses the whole request for them, so any client could cause the error after which Envoy lets it pass.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(grpcproto.Name)} }

func (c codec) Unmarshal(data mem.BufferSlice, request any) error {
	if c.CodecV2.Unmarshal(data, request) == nil {
		return nil
	}
	return c.CodecV2.Unmarshal(mem.BufferSlice{mem.SliceBuffer(hashInvalid(data.Materialize(), entryValues))}, request)
}

// hashInvalid replaces the strings at the end of a path of fields that are not UTF-8. It leaves other faults as they are.
func hashInvalid(encoded []byte, path []protowire.Number) (mended []byte) {
	if len(path) == 0 {
		if utf8.Valid(encoded) {
			return encoded
		}
		return []byte(ratelimit.Key(string(encoded)))
	}
	for {
		number, kind, size := protowire.ConsumeField(encoded)
		switch {
		case size < 0:
			return append(mended, encoded...)
		case number == path[0] && kind == protowire.BytesType:
			_, _, tag := protowire.ConsumeTag(encoded)
			inner, _ := protowire.ConsumeBytes(encoded[tag:])
			mended = protowire.AppendBytes(append(mended, encoded[:tag]...), hashInvalid(inner, path[1:]))
		default:
			mended = append(mended, encoded[:size]...)
		}
		encoded = encoded[size:]
	}
}
