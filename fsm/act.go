package fsm

import (
	"slices"
	"unicode/utf8"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/codec"
)

// The bounds of an act in the audit trail. What is beyond them is cut, or left out and counted.
const (
	maxActText    = 1024
	maxActDetails = 16 << 10
	maxActCounts  = 8
	// detailWeight is what a value or a difference weighs beside its text.
	detailWeight = 64
)

// Verb says what was done. It is a stored code that programs match on, so it never changes.
type Verb string

// Subject is the kind of thing that an act is done to. It is a stored code too.
type Subject string

// The subjects.
const (
	OnQueue      Subject = "queue"
	OnPolicy     Subject = "policy"
	OnQuota      Subject = "quota"
	OnPlan       Subject = "plan"
	OnUser       Subject = "user"
	OnNode       Subject = "node"
	OnOperation  Subject = "operation"
	OnConnection Subject = "connection"

	OnTransaction Subject = "transaction"
)

// Result is how an act ended: one of these, or the code of the refusal that stopped it part of the way.
type Result string

// The results.
const (
	Done Result = ""
	// Unfinished is an act that is under way, or whose node stopped before it could say more.
	Unfinished Result = "unfinished"
)

// Act is something administrative or destructive, and what it changed. It holds codes and values,
// never wording, a password or a hash.
type Act struct {
	Verb    Verb
	Subject Subject
	Target  string
	Result  Result
	// Values is what was asked for, and Counts what came of it.
	Values      []Value
	Counts      []Count
	Differences []policy.Difference
	// Omitted counts the values and differences for which there was no room.
	Omitted int
}

// Value is a detail of an act. Its name is a stored code.
type Value struct{ Name, Text string }

// Count is a figure of an act. Its name is a short stored code.
type Count struct {
	Name string
	N    int64
}

// Code lists the stored fields.
func (a *Act) Code(c *codec.Coder) {
	codec.String(c, &a.Verb)
	codec.String(c, &a.Subject)
	codec.String(c, &a.Target)
	codec.String(c, &a.Result)
	codec.Slice(c, &a.Values, func(c *codec.Coder, v *Value) {
		codec.String(c, &v.Name)
		codec.String(c, &v.Text)
	})
	codec.Slice(c, &a.Counts, func(c *codec.Coder, count *Count) {
		codec.String(c, &count.Name)
		codec.Int(c, &count.N)
	})
	codec.Slice(c, &a.Differences, codeDifference)
	codec.Int(c, &a.Omitted)
}

func codeDifference(c *codec.Coder, d *policy.Difference) {
	for _, text := range [...]*string{&d.Section, &d.Name, &d.Plan, &d.Override, &d.Key} {
		codec.String(c, text)
	}
	for _, side := range [...]**string{&d.Old, &d.New} {
		present := *side != nil
		if codec.Bool(c, &present); c.Reading() {
			if *side = nil; present {
				*side = new(string)
			}
		}
		if present {
			codec.String(c, *side)
		}
	}
}

// Bounded returns as much of the act as the trail keeps.
func (a *Act) Bounded() Act {
	kept := Act{
		Verb: a.Verb, Subject: a.Subject, Target: clipped(a.Target), Result: a.Result,
		Counts: slices.Clone(a.Counts[:min(len(a.Counts), maxActCounts)]),
	}
	room := maxActDetails
	for _, v := range a.Values {
		v.Text = clipped(v.Text)
		if room -= v.weight(); room < 0 {
			break
		}
		kept.Values = append(kept.Values, v)
	}
	for _, d := range a.Differences {
		for _, side := range [...]**string{&d.Old, &d.New} {
			if *side != nil {
				*side = new(clipped(**side))
			}
		}
		if room -= weighDifference(&d); room < 0 {
			break
		}
		kept.Differences = append(kept.Differences, d)
	}
	kept.Omitted = a.Omitted + len(a.Values) - len(kept.Values) + len(a.Differences) - len(kept.Differences)
	return kept
}

// weight leaves out the result and the counts, so that the end of an act needs no room.
func (a *Act) weight() int {
	weight := len(a.Verb) + len(a.Subject) + len(a.Target)
	for _, v := range a.Values {
		weight += v.weight()
	}
	for i := range a.Differences {
		weight += weighDifference(&a.Differences[i])
	}
	return weight
}

func (v Value) weight() int { return detailWeight + len(v.Name) + len(v.Text) }

func weighDifference(d *policy.Difference) int {
	weight := detailWeight + len(d.Section) + len(d.Name) + len(d.Plan) + len(d.Override) + len(d.Key)
	for _, side := range [...]*string{d.Old, d.New} {
		if side != nil {
			weight += len(*side)
		}
	}
	return weight
}

// end sets the result, and replaces or adds counts by name.
func (a *Act) end(result Result, counts []Count) {
	a.Result, a.Counts = result, slices.Clone(a.Counts)
	for _, count := range counts {
		if i := slices.IndexFunc(a.Counts, func(c Count) bool { return c.Name == count.Name }); i >= 0 {
			a.Counts[i] = count
		} else if len(a.Counts) < maxActCounts {
			a.Counts = append(a.Counts, count)
		}
	}
}

// clipped cuts a long text between two characters, and marks the cut.
func clipped(text string) string {
	const mark = "..."
	if len(text) <= maxActText {
		return text
	}
	end := maxActText - len(mark)
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + mark
}
