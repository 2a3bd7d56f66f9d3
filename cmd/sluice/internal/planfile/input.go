package planfile

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"github.com/sluicemq/sluice/limits"
)

const (
	// Of input that can be read only once, maxHeld bytes are kept in memory. More goes to a temporary file.
	maxHeld = 8 << 20
	maxCopy = 1 << 30
)

// Rereadable is the rest of input, in a form that can be read again. Discard frees any copy that this took.
func Rereadable(input *os.File) (_ *io.SectionReader, discard func(), _ error) {
	if info, err := input.Stat(); err == nil && info.Mode().IsRegular() {
		start, err := input.Seek(0, io.SeekCurrent)
		return io.NewSectionReader(input, start, info.Size()-start), func() {}, err
	}
	held, err := io.ReadAll(io.LimitReader(input, maxHeld))
	if err != nil || len(held) < maxHeld {
		return io.NewSectionReader(bytes.NewReader(held), 0, int64(len(held))), func() {}, err
	}
	copied, err := os.CreateTemp("", "sluice-plans")
	if err != nil {
		return nil, nil, fmt.Errorf("keeping a copy to check: %w; set TMPDIR, or name a file", err)
	}
	// Keys may be secrets, so the name goes at once where the system allows that.
	named := os.Remove(copied.Name()) != nil
	discard = func() {
		if copied.Close(); named {
			_ = os.Remove(copied.Name()) // only its owner can read what is left
		}
	}
	size, err := io.Copy(copied, io.LimitReader(io.MultiReader(bytes.NewReader(held), input), maxCopy+1))
	if err == nil && size > maxCopy {
		err = fmt.Errorf("it is longer than %v", limits.Size(maxCopy))
	}
	if err != nil {
		discard()
		return nil, nil, fmt.Errorf("keeping a copy to check: %w; save it as a file, and name that", err)
	}
	return io.NewSectionReader(copied, 0, size), discard, nil
}
