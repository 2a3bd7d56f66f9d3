package explain

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"al.essio.dev/pkg/shellescape"
	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/sluicemq/sluice/internal/destination"
)

// Seconds is a span of time, as JSON carries it.
type Seconds float64

func (s Seconds) duration() time.Duration { return time.Duration(float64(s) * float64(time.Second)) }

// String is as precise as a reader needs: 12ms, 3.4s, 5m 20s, 3h 10m, 12d.
func (s Seconds) String() string {
	const minute, hour, day = 60, 60 * 60, 24 * 60 * 60
	switch whole := int64(math.Round(float64(s))); {
	case s <= 0:
		return "0s"
	case s < 0.001:
		return "<1ms"
	case s < 0.9995:
		return fmt.Sprintf("%.0fms", 1000*s)
	case s < 10:
		return humanize.Ftoa(math.Round(10*float64(s))/10) + "s"
	case whole < minute:
		return fmt.Sprintf("%ds", whole)
	case whole < hour:
		return strings.TrimSuffix(fmt.Sprintf("%dm %ds", whole/minute, whole%minute), " 0s")
	case whole < 2*day:
		return strings.TrimSuffix(fmt.Sprintf("%dh %dm", whole/hour, whole%hour/minute), " 0m")
	case whole < 365*day:
		return fmt.Sprintf("%dd", whole/day)
	default:
		return "over a year"
	}
}

// Number groups the digits of a count.
func Number[N int | int64](n N) string { return humanize.Comma(int64(n)) }

// Rate spells so many a second, to no more digits than matter.
func Rate(perSecond float64) string {
	switch {
	case perSecond >= 10:
		return Number(int64(math.Round(perSecond))) + "/s"
	case perSecond >= 1:
		return humanize.Ftoa(math.Round(10*perSecond)/10) + "/s"
	}
	return humanize.Ftoa(math.Round(100*perSecond)/100) + "/s"
}

func count[N int | int64](n N, noun string) string {
	return Number(n) + " " + english.PluralWord(int(n), noun, "")
}

// quote sets off users' text, cut short, with whatever is not printable spelled out.
func quote(text string) string { return fmt.Sprintf("%.120q", text) }

func (c Client) String() string {
	return fmt.Sprintf("%s (%s on %s)", quote(cmp.Or(c.Name, c.User, c.Protocol)), c.Remote, c.Node)
}

func (e *Evidence) backlog() string {
	if e.Ready == 0 {
		return "no message ready"
	}
	return fmt.Sprintf("%s ready (the oldest published %s ago)", count(e.Ready, "message"), e.OldestReady)
}

// untilAdvice matches up to the first semicolon that is not within quotes.
var untilAdvice = regexp.MustCompile(`^(?:"(?:[^"\\]|\\.)*"|[^;])*`)

// causeOf leaves out a refusal's own advice.
func causeOf(refusal string) string { return untilAdvice.FindString(refusal) }

func likewise(others int) string {
	if others == 0 {
		return ""
	}
	return fmt.Sprintf(" The same goes for %s.", count(others, "other consumer"))
}

// handler stands for the user's program. A shell refuses the line while it is unset, so that
// pasting it cannot ack messages that nothing has handled.
const handler = `"${HANDLER:?the command that handles one message}"`

// Command spells a sluice command so that a shell and the flag parser both leave its words alone.
func Command(verb, operand string, flags ...string) string {
	return spell(verb, operand, shellescape.QuoteCommand(flags))
}

// setCommand changes a setting of a queue or, for a subscription, of its topic, which an entry for queues could not overrule.
func setCommand(queue string, flags ...string) string {
	name, verb := destination.Name(queue), "queue set"
	if name.IsSubscription() {
		verb = "topic set"
	}
	return Command(verb, name.PolicyName(), flags...)
}

// spell is Command for flags that are quoted already.
func spell(verb, operand, flags string) string {
	if strings.HasPrefix(operand, "-") {
		return strings.TrimSpace("sluice "+verb+" "+flags) + " -- " + shellescape.Quote(operand)
	}
	return strings.TrimSpace("sluice " + verb + " " + shellescape.Quote(operand) + " " + flags)
}

// KeyCommand spells a command for one key. Where the key cannot be typed it only looks, since the
// command without it would act on the whole queue.
func KeyCommand(verb, queue, key string) string {
	if key == "" || !pasteable(key) {
		return Command("queue peek", queue, "--json")
	}
	return Command(verb, queue, "--key", key)
}

// showMessage takes 0 for a message whose id is not known.
func showMessage(queue string, id uint64) string {
	if id == 0 {
		return Command("queue peek", queue)
	}
	return Command("message show", strconv.FormatUint(id, 10))
}

// ConsumeCommand spells `sluice consume` for a queue or a durable subscription, with a handler.
func ConsumeCommand(name string, flags ...string) string {
	if n := destination.Name(name); n.IsSubscription() {
		name, flags = string(n.Source()), append(flags, "--topic", "--durable", string(n.Base()))
	}
	return spell("consume", name, shellescape.QuoteCommand(append(flags, "--exec"))+" "+handler)
}

// pasteable reports whether text survives being shown and copied. Names always do; keys may not.
func pasteable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) })
}
