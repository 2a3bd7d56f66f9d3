package planfile

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/admin/typo"
)

const (
	// startBytes is how much of a file its layout is told from.
	startBytes = 16 << 10
	// keysPerPass is about how many keys are remembered at once in the search for one that is given twice.
	keysPerPass = 400_000
)

// rounded is what a spreadsheet makes of a long number.
var rounded = regexp.MustCompile(`^[0-9]([.,][0-9]+)?[Ee]\+[0-9]+$`)

// Options says what a file may have.
type Options struct {
	// Plans names those that exist.
	Plans []string
	// KeepLast allows a key to be given with different plans, and UnsetEmpty with none.
	KeepLast, UnsetEmpty bool
}

// File is a file that has been checked.
type File struct {
	content *io.SectionReader
	options Options
	plans   map[string]bool
	layout  layout
	// bareReturns says that its lines end with CR alone, as Excel for Mac offers.
	bareReturns bool
	rows        int64
}

// Row is an assignment, and the line on which it begins.
type Row struct {
	admin.Assignment
	Line int
}

// Open checks all of content, and reports the first thing wrong with it.
func Open(content *io.SectionReader, options Options) (*File, error) {
	f := &File{content: content, options: options, plans: map[string]bool{}}
	for _, plan := range options.Plans {
		f.plans[plan] = true
	}
	start, err := f.start()
	if f.bareReturns = bytes.ContainsRune(start, '\r') && !bytes.ContainsRune(start, '\n'); f.bareReturns {
		start, err = f.start()
	}
	if err != nil {
		return nil, err
	}
	if first, _, _ := bytes.Cut(start, []byte("\n")); bytes.ContainsRune(first, 0) {
		return nil, errors.New("line 1 has NUL bytes, as a workbook has, or UTF-16 with no byte order mark; save the file as CSV in UTF-8")
	}
	if f.layout, err = findLayout(start, f.plans); err != nil {
		return nil, err
	}
	for _, err := range f.Rows() {
		if f.rows++; err != nil {
			return nil, err
		}
	}
	if f.rows == 0 && f.layout.header.cells == nil {
		return nil, errors.New("it is empty; give it a key and a plan on each line, as in shop-7,pro")
	}
	if options.KeepLast {
		return f, nil
	}
	return f, f.checkRepeats(uint64(f.rows/keysPerPass) + 1)
}

// Len counts the rows.
func (f *File) Len() int64 { return f.rows }

func (f *File) text() io.Reader {
	text := transform.NewReader(io.NewSectionReader(f.content, 0, f.content.Size()), unicode.BOMOverride(transform.Nop))
	if !f.bareReturns {
		return text
	}
	return transform.NewReader(text, runes.Map(func(r rune) rune {
		if r == '\r' {
			return '\n'
		}
		return r
	}))
}

func (f *File) start() ([]byte, error) { return io.ReadAll(io.LimitReader(f.text(), startBytes)) }

// Rows reads the file again, in order. It ends after an error.
func (f *File) Rows() iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		first := f.layout.header.cells == nil
		for r, err := range records(f.text(), f.layout.separator) {
			if err == nil && f.layout.skips(r) {
				continue
			}
			row := Row{Line: r.line}
			if err == nil {
				if row.Assignment, err = f.assignment(r, first); err != nil {
					err = fmt.Errorf("line %d: %w", r.line, err)
				}
			}
			if first = false; !yield(row, err) || err != nil {
				return
			}
		}
	}
}

func (f *File) assignment(r record, mayBeHeader bool) (admin.Assignment, error) {
	key := r.cell(f.layout.key)
	a := admin.Assignment{Key: key.text, Plan: trim(r.cell(f.layout.plan).text)}
	switch columns := max(len(f.layout.header.cells), 2); {
	case !r.separated:
		return a, fmt.Errorf("%.60q has no %q; write a key and a plan, with the same separator on every line", r.cells[0].text, f.layout.separator)
	case len(r.cells) > columns:
		return a, fmt.Errorf("it has %d columns, and %d are expected; put a key that has a %q in quotes, or name all columns in a header that has key and plan",
			len(r.cells), columns, f.layout.separator)
	case a.Plan == "" && !f.options.UnsetEmpty:
		return a, fmt.Errorf("key %.60q has no plan; give it one, or pass --unset-empty to take such keys off their plans", a.Key)
	case a.Plan != "" && !f.plans[a.Plan]:
		return a, fmt.Errorf("no quota has a plan %.60q; %s", a.Plan, f.planRemedy(a, mayBeHeader))
	case !utf8.ValidString(a.Key) || !key.quoted && strings.ContainsRune(a.Key, utf8.RuneError):
		return a, fmt.Errorf("the key %.60q is not UTF-8; save the file as CSV in UTF-8", a.Key)
	case !key.quoted && rounded.MatchString(a.Key):
		return a, fmt.Errorf("the key %s looks like a number that a spreadsheet has rounded; load that column as text, or put the key in quotes if it is right", a.Key)
	}
	return a, a.Check().OrNil()
}

func (f *File) planRemedy(a admin.Assignment, mayBeHeader bool) string {
	if guess, ok := typo.Closest(a.Plan, slices.Values(f.options.Plans)); ok {
		return fmt.Sprintf("did you mean %q?", guess)
	}
	switch {
	case f.plans[a.Key]:
		return "if the plans come first, begin the file with the line plan" + string(f.layout.separator) + "key"
	case mayBeHeader:
		return "if this line is a header, name its columns key and plan, and otherwise see `sluice plan list`"
	}
	return "`sluice plan list` shows those there are, and `sluice quota set --plan` defines one"
}

// checkRepeats refuses a key that is given with two plans. Each pass over the file looks at one share of the
// keys, so that memory does not grow with it.
func (f *File) checkRepeats(passes uint64) error {
	type given struct{ line, plan int32 }
	plans, numbers := append([]string{""}, f.options.Plans...), map[string]int32{}
	for i, plan := range plans {
		numbers[plan] = int32(i)
	}
	// Two hashes tell keys apart as surely as their text would.
	seeds, seen := [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}, map[[2]uint64]given{}
	for pass := range passes {
		clear(seen)
		for row, err := range f.Rows() {
			if err != nil {
				return err
			}
			hash := [2]uint64{maphash.String(seeds[0], row.Key), maphash.String(seeds[1], row.Key)}
			if hash[0]%passes != pass {
				continue
			}
			if first, again := seen[hash]; !again {
				seen[hash] = given{int32(row.Line), numbers[row.Plan]}
			} else if plans[first.plan] != row.Plan {
				return fmt.Errorf("line %d: key %.60q has plan %q here, and %q on line %d; keep one of the two lines, or pass --keep-last",
					row.Line, row.Key, row.Plan, plans[first.plan], first.line)
			}
		}
	}
	return nil
}
