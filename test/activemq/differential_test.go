//go:build activemq

package activemq

import (
	"bufio"
	"cmp"
	"flag"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
	"github.com/sluicemq/sluice/test/toolchain"
)

var (
	firstSeed    = flag.Uint64("seed", 1, "the seed of the first random program")
	programCount = flag.Uint64("programs", 48, "how many random programs to compare")
	shrinkCount  = flag.Int64("shrink", 3, "how many of the programs that differ to make shorter")
)

// A tempo says how long a run waits. Programs run briskly, and a difference counts only if
// a run that leaves both brokers time for everything shows it too.
type tempo struct {
	pause    time.Duration // before each instruction
	quiet    time.Duration // for a message that may not come
	patience time.Duration // for a message that ActiveMQ gave
}

var (
	brisk   = tempo{quiet: 100 * time.Millisecond, patience: 2 * time.Second}
	careful = tempo{pause: 150 * time.Millisecond, quiet: 700 * time.Millisecond, patience: 5 * time.Second}
)

func TestRandomProgramsSeeTheSameOnBothBrokers(t *testing.T) {
	t.Parallel()
	c := &comparison{t: t, interpreter: startInterpreter(t), reference: startActiveMQ(t, false, toolchain.SmallJVM...), slots: make(chan struct{}, 24)}
	node := proc.Start(t, 1).Leader()
	node.Sluice("queue", "set", ">", "--priorities=false") // as ActiveMQ has it by default
	c.sluice = listenersOf(node)

	var programs sync.WaitGroup
	var differing atomic.Int64
	for i := range *programCount {
		programs.Go(func() {
			seed := *firstSeed + i
			program := drawProgram(seed)
			if _, report := c.differ(program, brisk); report == "" {
				return
			}
			program, report := c.differ(program, careful)
			if report == "" {
				return
			}
			if differing.Add(1) <= *shrinkCount {
				_, short := c.differ(c.shrink(program), careful)
				report = cmp.Or(short, report)
			}
			t.Errorf("the brokers differ; repeat with -run RandomPrograms -seed %d -programs 1\n%s", seed, report)
		})
	}
	programs.Wait()
}

func startInterpreter(t *testing.T) (address string) {
	interpreter := client6.java(t, "Interpreter")
	interpreter.Stderr = t.Output()
	out, err := interpreter.StdoutPipe()
	testkit.Must(t, err)
	testkit.Must(t, interpreter.Start())
	t.Cleanup(func() { _ = interpreter.Wait() }) // it is killed when the test ends
	_, err = fmt.Fscanln(out, &address)
	testkit.Must(t, err)
	return address
}

// A comparison runs programs on both brokers.
type comparison struct {
	t                 *testing.T
	interpreter       string
	reference, sluice listeners
	slots             chan struct{}
	runs              atomic.Int64
}

// differ returns a program up to its first difference, and a report, which is "" if there is none.
func (c *comparison) differ(program []instruction, pace tempo) ([]instruction, string) {
	c.slots <- struct{}{}
	defer func() { <-c.slots }()
	rules := refereed(program)
	length := len(rules.program)
	program = rules.audited()
	want, err := c.run(program, c.reference, pace, nil)
	var got [][]fields
	if err == nil {
		got, err = c.run(program, c.sluice, pace, want)
	}
	if err != nil {
		c.t.Errorf("the interpreter: %v", err)
		return nil, ""
	}
	var report strings.Builder
	for i, in := range program {
		fmt.Fprintln(&report, " ", in)
		theirs, ours := essence(program[:i+1], want[i]), essence(program[:i+1], got[i])
		if !slices.EqualFunc(theirs, ours, maps.Equal) {
			fmt.Fprintf(&report, "ActiveMQ:\n%sSluice:\n%s", contrast(theirs, ours), contrast(ours, theirs))
			for _, f := range slices.Concat(want[i], got[i]) {
				if f.has("error") {
					fmt.Fprintf(&report, "%s says: %s\n", f["error"], f["wording"])
				}
			}
			return program[:min(i+1, length)], report.String()
		}
	}
	return nil, ""
}

// contrast lists what one side saw, without the fields that the other saw too.
func contrast(seen, other []fields) string {
	var list strings.Builder
	for _, f := range seen {
		f = maps.Clone(f)
		if i := slices.IndexFunc(other, func(o fields) bool { return o["label"] == f["label"] && o["destination"] == f["destination"] }); i >= 0 {
			maps.DeleteFunc(f, func(name, value string) bool { return name != "label" && other[i].has(name) && other[i][name] == value })
		} else if f.has("label") {
			f = fields{"label": f["label"], "destination": f["destination"]}
		}
		fmt.Fprintln(&list, " ", f)
	}
	return cmp.Or(list.String(), "  nothing\n")
}

// run returns what each instruction saw. It waits for as many messages as expected has.
func (c *comparison) run(program []instruction, broker listeners, pace tempo, expected [][]fields) ([][]fields, error) {
	conn, err := net.Dial("tcp", c.interpreter)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	word := fmt.Sprintf("run%06d", c.runs.Add(1))
	fmt.Fprintf(conn, "settings\t%s\topenwire=%s\tstomp=%s\tquiet=%d\tpatience=%d\n",
		word, broker.openwire, broker.stomp, pace.quiet.Milliseconds(), pace.patience.Milliseconds())
	answers := bufio.NewReader(conn)
	seen := make([][]fields, len(program))
	for i, in := range program {
		time.Sleep(pace.pause)
		line := []string{in.verb, in.client}
		for name, value := range in.options {
			line = append(line, name+"="+strings.ReplaceAll(value, "$", word))
		}
		if expected != nil {
			line = append(line, "await="+strconv.Itoa(len(expected[i])))
		}
		fmt.Fprintln(conn, strings.Join(line, "\t"))
		if seen[i], err = readAnswer(answers, word); err != nil {
			return nil, err
		}
		if in.verb == "drop" { // nothing says when the broker has noticed
			time.Sleep(pace.quiet)
		}
	}
	return seen, nil
}

func readAnswer(answers *bufio.Reader, word string) (seen []fields, err error) {
	for {
		line, err := answers.ReadString('\n')
		if err != nil || line == "\n" {
			return seen, err
		}
		f := fields{}
		for field := range strings.SplitSeq(strings.ReplaceAll(line[:len(line)-1], word, "$"), "\t") {
			name, value, _ := strings.Cut(field, "=")
			f[name] = value
		}
		seen = append(seen, f)
	}
}

// shrink takes ever smaller pieces out of a program, for as long as it still differs.
func (c *comparison) shrink(program []instruction) []instruction {
	deadline := time.Now().Add(programTimeout / 3)
	for size := len(program) / 2; size > 0 && time.Now().Before(deadline); {
		shorter := make([][]instruction, (len(program)+size-1)/size)
		var tries sync.WaitGroup
		for i := range shorter {
			try := refereed(slices.Delete(slices.Clone(program), i*size, min((i+1)*size, len(program)))).program
			tries.Go(func() {
				if shorter[i] = program; len(try) < len(program) {
					if start, report := c.differ(try, brisk); report != "" {
						shorter[i] = start
					}
				}
			})
		}
		tries.Wait()
		best := slices.MinFunc(shorter, func(a, b []instruction) int { return len(a) - len(b) })
		if len(best) == len(program) {
			size /= 2
		}
		program, size = best, min(size, len(best))
	}
	return program
}
