package jmsmodel

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluicemq/sluice/internal/timetable"
)

// maxCron bounds an expression. One that lists every value of every field is shorter.
const maxCron = 512

// cronField is one of the five. ActiveMQ lets some run one past their end, which is their start again.
type cronField struct {
	name            string
	first, last     int
	lastIsFirstAlso bool
}

var cronFields = [...]cronField{
	{"minute", 0, 60, true}, {"hour", 0, 24, true}, {"day", 1, 31, false}, {"month", 1, 12, false}, {"weekday", 0, 7, true},
}

// parseCron reads ActiveMQ's dialect, which has no names, and in which a step keeps the values that it divides: 10-40/15
// is 15 and 30. It spells each field out, so that crontab's reading of it is the same.
func parseCron(expression string, zone *time.Location) (timetable.Timetable, error) {
	fields := strings.Fields(expression)
	if len(fields) != len(cronFields) || len(expression) > maxCron {
		return nil, fmt.Errorf(`write minute, hour, day, month and weekday in at most %d bytes, as in "0 2 * * *"`, maxCron)
	}
	for i, f := range cronFields {
		var err error
		if fields[i], err = f.spell(fields[i]); err != nil {
			return nil, err
		}
	}
	return timetable.Cron(strings.Join(fields, " "), zone)
}

func (f cronField) spell(text string) (string, error) {
	list, divisor, stepped := strings.Cut(text, "/")
	step, err := strconv.Atoi(divisor)
	if !stepped {
		step, err = 1, nil
	}
	if err != nil || step < 1 {
		return "", fmt.Errorf("the %s %.40q has no step after its slash; end it with a number above 0", f.name, text)
	}
	var values []string
	for span := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		from, to, ok := f.span(span)
		if !ok {
			return "", fmt.Errorf("the %s %.40q cannot be read; use *, numbers from %d to %d, ranges and lists", f.name, text, f.first, f.last)
		}
		for value := from; value <= to; value++ {
			if value%step == 0 {
				values = append(values, strconv.Itoa(f.wrap(value)))
			}
		}
	}
	slices.Sort(values)
	switch values = slices.Compact(values); len(values) {
	case 0:
		return "", fmt.Errorf("the %s %.40q has no value, as a step keeps only those that it divides; list them instead", f.name, text)
	case f.end() - f.first + 1:
		return "*", nil
	}
	return strings.Join(values, ","), nil
}

func (f cronField) span(text string) (from, to int, ok bool) {
	if text == "*" || text == "?" {
		return f.first, f.end(), true
	}
	low, high, ranged := strings.Cut(text, "-")
	if !ranged {
		high = low
	}
	from, badFrom := strconv.Atoi(low)
	to, badTo := strconv.Atoi(high)
	return from, to, badFrom == nil && badTo == nil && f.first <= from && from <= to && to <= f.last
}

// end is the highest value that is not another's alias.
func (f cronField) end() int {
	if f.lastIsFirstAlso {
		return f.last - 1
	}
	return f.last
}

func (f cronField) wrap(value int) int {
	if value > f.end() {
		return f.first
	}
	return value
}
