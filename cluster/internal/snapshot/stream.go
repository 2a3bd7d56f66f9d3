package snapshot

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash"
	"hash/crc32"
	"io"
	"path/filepath"
	"sync"

	"github.com/sluicemq/sluice/internal/defence"
)

// A stream is the magic, the manifest's length in 32 bits, the manifest, and then each
// file. The manifest and each file are followed by their CRC-32C.
const (
	magic            = "SLUICE STATE\n"
	streamFormat     = 1
	maxManifestBytes = 16 << 20
)

// ErrDamaged means that a stream was altered or cut short.
var ErrDamaged = errors.New("damaged or cut short")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type manifest struct {
	Format int    `json:"format"`
	Holds  uint64 `json:"holds"`
	Files  []file `json:"files"`
}

type file struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
}

// Reader is an open snapshot. It verifies each file before it gives any of its bytes.
type Reader struct {
	// Meta.Size is the exact length of the stream.
	Meta Meta
	// Dir holds the checkpoint.
	Dir string

	store   *Store
	ready   bytes.Reader // the header or a checksum, to go out next
	files   []file
	current io.ReadCloser
	sum     hash.Hash32
	release func() error
}

func newReader(store *Store, meta Meta) (*Reader, error) {
	files, err := store.listFiles(meta)
	if err != nil {
		return nil, store.reportUnlessWithdrawn(meta.ID, err)
	}
	r := &Reader{Meta: meta, Dir: store.filesOf(meta.ID), store: store, sum: crc32.New(castagnoli)}
	r.release, r.Meta.Size = sync.OnceValue(func() error { return store.release(meta.ID) }), 0
	for _, each := range files {
		r.files = append(r.files, each.file)
		r.Meta.Size += each.Size + crc32.Size
	}
	text, err := json.Marshal(manifest{streamFormat, meta.Holds, r.files})
	if err != nil {
		return nil, err
	}
	header := append(binary.BigEndian.AppendUint32([]byte(magic), uint32(len(text))), text...)
	header = binary.BigEndian.AppendUint32(header, crc32.Checksum(text, castagnoli))
	r.ready.Reset(header)
	r.Meta.Size += int64(len(header))
	return r, nil
}

func (r *Reader) Read(p []byte) (n int, err error) {
	if r.ready.Len() > 0 {
		return r.ready.Read(p)
	}
	if len(r.files) == 0 {
		return 0, io.EOF
	}
	if r.current == nil {
		path := filepath.Join(r.Dir, r.files[0].Name)
		if !defence.Without(defence.Verification) {
			err = r.store.config.Examiner.VerifyFile(path)
		}
		if err == nil {
			r.current, err = r.store.config.Files.Open(path)
		}
		if err != nil {
			return 0, r.store.reportUnlessWithdrawn(r.Meta.ID, err)
		}
		r.sum.Reset()
	}
	if n, err = r.current.Read(p); !errors.Is(err, io.EOF) {
		r.sum.Write(p[:n])
		return n, r.store.reportUnlessWithdrawn(r.Meta.ID, err)
	}
	_ = r.current.Close() // it was only read
	r.current, r.files = nil, r.files[1:]
	r.ready.Reset(r.sum.Sum(nil))
	return r.ready.Read(p)
}

// Close lets the snapshot be deleted once it is superseded.
func (r *Reader) Close() error {
	if r.current != nil {
		_ = r.current.Close() // it was only read
		r.current = nil
	}
	return r.release()
}
