package snapshot

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/internal/defence"
)

// unpack checks a whole stream as it writes its files durably into dir, which it creates. The
// stream's checksums show only that it arrived as it was sent, so the files are verified too.
// It returns the last entry that they reflect.
func (s *Store) unpack(stream io.Reader, dir string) (holds uint64, err error) {
	contents, err := readManifest(stream)
	if err != nil {
		return 0, err
	}
	if err := s.config.Files.Mkdir(dir); err != nil {
		return 0, err
	}
	var size int64
	for _, each := range contents.Files {
		size += each.Size
	}
	s.received.Store(0)
	s.expected.Store(size)
	verified := func(check func() error) error {
		if defence.Without(defence.Verification) {
			return nil
		}
		err := datadir.Blame(check())
		if errors.Is(err, datadir.ErrDamaged) {
			return fmt.Errorf("%w: %w", ErrDamaged, err)
		}
		return err
	}
	for _, each := range contents.Files {
		if !filepath.IsLocal(each.Name) || filepath.Base(each.Name) != each.Name {
			return 0, fmt.Errorf("%w: it names the file %q", ErrDamaged, each.Name)
		}
		path := filepath.Join(dir, each.Name)
		out, err := s.config.Files.Create(path)
		if err != nil {
			return 0, err
		}
		if err := errors.Join(copyChecked(out, stream, each), out.Sync(), out.Close()); err != nil {
			return 0, err
		}
		if err := verified(func() error { return s.config.Examiner.VerifyFile(path) }); err != nil {
			return 0, err
		}
		s.received.Add(each.Size)
	}
	if extra, err := io.CopyN(io.Discard, stream, 1); extra > 0 {
		return 0, fmt.Errorf("%w: bytes follow its end", ErrDamaged)
	} else if !errors.Is(err, io.EOF) {
		return 0, err
	}
	if err := verified(func() error { return verifyHolds(s.config.Examiner, dir, contents.Holds) }); err != nil {
		return 0, err
	}
	return contents.Holds, s.config.Files.Sync(dir)
}

func readManifest(stream io.Reader) (manifest, error) {
	var contents manifest
	header := make([]byte, len(magic)+4)
	if _, err := io.ReadFull(stream, header); err != nil {
		return contents, cut(err, "header")
	}
	length := binary.BigEndian.Uint32(header[len(magic):])
	if string(header[:len(magic)]) != magic || length > maxManifestBytes {
		return contents, fmt.Errorf("%w: it does not start as Sluice's state does", ErrDamaged)
	}
	var text bytes.Buffer
	if err := copyChecked(&text, stream, file{"manifest", int64(length)}); err != nil {
		return contents, err
	}
	err := json.Unmarshal(text.Bytes(), &contents)
	if contents.Format > streamFormat {
		return contents, fmt.Errorf("written in format %d, and this build reads up to %d; run a newer Sluice", contents.Format, streamFormat)
	}
	if err != nil {
		return contents, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return contents, nil
}

func copyChecked(out io.Writer, stream io.Reader, part file) error {
	sum := crc32.New(castagnoli)
	if _, err := io.CopyN(io.MultiWriter(out, sum), stream, part.Size); err != nil {
		return cut(err, part.Name)
	}
	var want uint32
	if err := binary.Read(stream, binary.BigEndian, &want); err != nil {
		return cut(err, part.Name)
	}
	if want != sum.Sum32() {
		return fmt.Errorf("%w: the checksum of %q does not match", ErrDamaged, part.Name)
	}
	return nil
}

func cut(err error, part string) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%w: it ends inside %q", ErrDamaged, part)
	}
	return err
}
