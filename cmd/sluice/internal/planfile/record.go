package planfile

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"unicode"

	"github.com/sluicemq/sluice/limits"
)

// maxRecord bounds what is read in search of a line's end, or of a closing quote.
const maxRecord = 1 << 20

var errLongRecord = fmt.Errorf("it does not end within %v; see that its quotes are closed, and that the file is CSV", limits.Size(maxRecord))

// record is a line that is not blank, or several if a cell has line breaks.
type record struct {
	line int
	// cells ends with the last that is not empty.
	cells []cell
	// separated says that it has a separator, if only before an empty cell.
	separated bool
}

type cell struct {
	text   string
	quoted bool
}

func (r record) cell(i int) cell {
	if i < len(r.cells) {
		return r.cells[i]
	}
	return cell{}
}

// isPadding includes what is invisible, and comes along from web pages and from files that were joined.
func isPadding(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' }

func trim(text string) string { return strings.TrimFunc(text, isPadding) }

// source keeps the text of the record that is being parsed, as a csv.Reader does not say which cells had quotes.
type source struct {
	io.Reader
	unparsed bytes.Buffer
}

func (s *source) Read(p []byte) (int, error) {
	if s.unparsed.Len() > maxRecord {
		return 0, errLongRecord
	}
	n, err := s.Reader.Read(p)
	s.unparsed.Write(p[:n])
	return n, err
}

// records ends after an error, which names its line.
func records(text io.Reader, separator rune) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		input := &source{Reader: text}
		reader := csv.NewReader(input)
		reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord = separator, -1, true
		reader.TrimLeadingSpace = separator != '\t' // which it would take for a space
		for line, offset := 1, int64(0); ; {
			fields, err := reader.Read()
			if errors.Is(err, io.EOF) {
				return
			} else if err != nil {
				yield(record{}, explain(err, line))
				return
			}
			raw := input.unparsed.Next(int(reader.InputOffset() - offset))
			r := record{cells: make([]cell, len(fields)), separated: len(fields) > 1}
			r.line, _ = reader.FieldPos(0)
			filled := 0
			for i, field := range fields {
				at, column := reader.FieldPos(i)
				if r.cells[i] = (cell{field, true}); !opensQuote(raw, at-line, column-1) {
					r.cells[i] = cell{trim(field), false}
				}
				if r.cells[i].text != "" {
					filled = i + 1
				}
			}
			line, offset = line+bytes.Count(raw, []byte("\n")), reader.InputOffset()
			if r.cells = r.cells[:filled]; filled > 0 && !yield(r, nil) {
				return
			}
		}
	}
}

// opensQuote reports whether raw has a quote at a line and a column, both counted from 0.
func opensQuote(raw []byte, line, column int) bool {
	for range line {
		_, raw, _ = bytes.Cut(raw, []byte("\n"))
	}
	return column < len(raw) && raw[column] == '"'
}

func explain(err error, line int) error {
	if bad, ok := errors.AsType[*csv.ParseError](err); ok {
		return fmt.Errorf(`line %d: a quote is out of place or is not closed; put the whole cell in quotes, and write a quote within it as ""`, bad.StartLine)
	}
	return fmt.Errorf("line %d: %w", line, err)
}
