package policy

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
)

// encoding is a document's entries as JSON, in order. Documents share the fragments of the entries that
// they share, so a change encodes only what it edits, and a diff looks only at what differs.
type encoding []*fragment

// fragment is one entry's name and settings. It lacks the closing brace, as overrides may follow a quota's.
type fragment struct {
	entry Place
	json  []byte
}

// JSON is what json.Marshal makes of d, at the price of a copy if d came from Apply or ReadDocument.
func (d *Document) JSON() []byte {
	const inDocument, inSection, inOverrides = 1, 2, 4 // how many objects are open
	fragments := d.encoding()
	w := nestedJSON{out: make([]byte, 0, fragments.bytes())}
	w.open([]byte("{"))
	if d.Usage != (Usage{}) {
		w.open(unclosed(UsageSection, d.Usage))
	}
	var last Place
	for _, f := range fragments {
		switch {
		case f.entry.Section != last.Section:
			w.closeTo(inDocument)
			w.open(unclosed(f.entry.Section, struct{}{}))
		case f.entry.Override == "":
			w.closeTo(inSection)
		case last.Override == "":
			w.open([]byte(`"` + overridesGroup + `":{`))
		default:
			w.closeTo(inOverrides)
		}
		w.open(f.json)
		last = f.entry
	}
	w.closeTo(0)
	return w.out
}

// Tag is a short text that differs for documents that differ.
func (d *Document) Tag() string {
	sum := sha256.Sum256(d.JSON())
	return hex.EncodeToString(sum[:12])
}

func (d *Document) encoding() encoding {
	if d.encoded != nil {
		return d.encoded
	}
	return encoding{}.after(d.all(), d)
}

// after is the encoding of next, which differs from the document of e only in the edited entries.
// Those are in order. The result is never nil.
func (e encoding) after(edited selection, next *Document) encoding {
	merged := make(encoding, 0, len(e)+len(edited))
	for _, entry := range edited {
		at, found := slices.BinarySearchFunc(e, entry, func(f *fragment, entry Place) int { return compareEntries(f.entry, entry) })
		if merged, e = append(merged, e[:at]...), e[at:]; found {
			e = e[1:]
		}
		if next.has(entry) {
			merged = append(merged, &fragment{entry, next.encode(entry)})
		}
	}
	return append(merged, e...)
}

// unlike selects the entries in which two encodings differ.
func (e encoding) unlike(other encoding) (s selection) {
	for len(e) > 0 || len(other) > 0 {
		switch both := len(e) > 0 && len(other) > 0; {
		case both && (e[0] == other[0] || e[0].entry == other[0].entry && bytes.Equal(e[0].json, other[0].json)):
			e, other = e[1:], other[1:]
		case len(other) == 0 || both && compareEntries(e[0].entry, other[0].entry) < 0:
			s, e = append(s, e[0].entry), e[1:]
		default:
			s, other = append(s, other[0].entry), other[1:]
		}
	}
	return s
}

// bytes is enough for the JSON, unless very many quotas have overrides.
func (e encoding) bytes() int {
	sum := 256
	for _, f := range e {
		sum += len(f.json) + len("},")
	}
	return sum
}

func (d *Document) encode(entry Place) []byte {
	switch entry.Section {
	case QueuesSection, TopicsSection:
		return unclosed(entry.Name, (*d.byPattern(entry.Section))[entry.Name])
	case RoutesSection:
		return unclosed(entry.Name, d.Routes[entry.Name])
	case SchedulesSection:
		return unclosed(entry.Name, d.Schedules[entry.Name])
	}
	q := d.Quotas[entry.Name]
	if entry.Override != "" {
		return unclosed(entry.Override, q.Overrides[entry.Override])
	}
	q.Overrides = nil
	return unclosed(entry.Name, q)
}

// unclosed writes "name":{settings. Marshal cannot fail, as settings are strings, numbers and types
// of ours that spell any value.
func unclosed(name string, settings any) []byte {
	quoted, _ := json.Marshal(name)
	object, _ := json.Marshal(settings)
	return slices.Concat(quoted, []byte(":"), bytes.TrimSuffix(object, []byte("}")))
}

// nestedJSON joins unclosed objects, each a member of the one before until that is closed.
type nestedJSON struct {
	out   []byte
	depth int
}

func (w *nestedJSON) open(object []byte) {
	if w.depth > 0 && w.out[len(w.out)-1] != '{' {
		w.out = append(w.out, ',')
	}
	w.out = append(w.out, object...)
	w.depth++
}

func (w *nestedJSON) closeTo(depth int) {
	for ; w.depth > depth; w.depth-- {
		w.out = append(w.out, '}')
	}
}
