package migrate

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	"github.com/sluicemq/sluice/internal/migrate/batch"
	"github.com/sluicemq/sluice/transport/openwire"
)

// job is a scheduled message's timetable, as it was given. ActiveMQ does not show how far it has come.
type job struct {
	id             string
	cron           string
	period, repeat int64
	// first is when its sender meant it to be sent first, by the sender's clock. It is 0 if that is not known.
	first int64
}

func jobOf(r *openwire.Received) job {
	e := batch.Entry{Message: r.Message}
	number := func(name string) int64 {
		n, _ := strconv.ParseInt(e.Property(name).String(), 10, 64) // ActiveMQ has refused any that is no number
		return n
	}
	j := job{id: e.Property(batch.JobID).String(), cron: e.Property(batch.Cron).String(), period: number(batch.Period), repeat: number(batch.Repeat)}
	if r.Timestamp > 0 {
		j.first = r.Timestamp + cmp.Or(max(number(batch.Delay), 0), j.period)
	}
	return j
}

func (j job) once() bool { return j.cron == "" && j.repeat == 0 }

// messageID reads a job's id, which has the form of a message's.
func (j job) messageID() (id jmsmodel.MessageID, ok bool) {
	words := strings.Split(j.id, ":")
	numbers := []*int64{&id.Session, &id.Producer, &id.Sequence}
	rest := len(words) - len(numbers)
	if rest < 1 {
		return id, false
	}
	for i, n := range numbers {
		var err error
		if *n, err = strconv.ParseInt(words[rest+i], 10, 64); err != nil {
			return id, false
		}
	}
	id.Connection = strings.Join(words[:rest], ":")
	return id, true
}

// entry is the job as the cluster is to go on with it from due. A reply has lost the message's own id, type and
// delivery mode.
func (j job) entry(r *openwire.Received, due int64) (batch.Entry, error) {
	e := batch.Entry{Message: r.Message, Due: due}
	e.Destination, e.Origin, e.Type, e.Persistent = r.Origin, jmsmodel.Destination{}, "", true
	id, ok := j.messageID()
	id.Connection += "/job" // or a client would take it for a duplicate of that producer's message with the same number
	switch e.ID, e.Alias = id, j.id; {
	case r.Fault != nil:
		return e, r.Fault
	case !ok:
		return e, errors.New("it is the repeats of one occurrence of a cron job, and ActiveMQ does not show how many are left; use --follow until it ends")
	case j.cron != "": // each occurrence has all the repeats
	case j.repeat > 0 && j.period > 0 && j.first == 0:
		return e, errors.New("it has no timestamp to tell how many of its repeats are left; use --follow until it ends")
	case j.repeat > 0 && j.period > 0:
		e.Set(batch.Repeat, javaio.Value{Type: javaio.Integer, Bits: j.repeatsLeft(due)})
	}
	return e, nil
}

func (j job) item(e batch.Entry, from int64) *item {
	return &item{Entry: e, receipt: receipt{jobFingerprint(j.id), from}, job: j.id}
}

// repeatsLeft counts those after the one at due. ActiveMQ is a little late each time and never early, so only a
// sender's clock that is ahead needs a margin.
func (j job) repeatsLeft(due int64) int64 {
	sent := max(due-j.first+j.period/10, 0) / j.period
	return max(j.repeat-sent, 0)
}
