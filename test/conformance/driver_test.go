package conformance

import (
	"bufio"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

const (
	// maxEvents bounds the events of one command that nobody has read. Further ones are dropped.
	maxEvents = 64
	// logTail is how many bytes of its log a driver shows when a test fails.
	logTail = 4 << 10
)

// language is a client, and how to run its driver. The JVM may be tuned to start quickly, or to run fast.
type language struct {
	name    string
	command func(t testing.TB, fast bool) proc.Command
}

var languages = append([]language{{"go", goDriver}}, sdkLanguages...)

func goDriver(t testing.TB, _ bool) proc.Command {
	return proc.Command{Program: proc.Built(t, "./testdata/go")}
}

// driver is a running driver. Many tests may use it at once.
type driver struct {
	*proc.Process
	name string
	// ended is closed when its output ends.
	ended chan struct{}

	writing sync.Mutex
	input   *os.File

	mu       sync.Mutex
	commands []*mailbox
}

// mailbox has what a driver says about one command.
type mailbox struct{ answer, events chan event }

// fields are those of a command. A value is printed, and a []string repeats its name.
type fields map[string]any

type event struct {
	kind string
	url.Values
}

func (e event) number(name string) int {
	n, _ := strconv.Atoi(e.Get(name)) // one that is absent is 0
	return n
}

func (e event) String() string { return fmt.Sprintf("%s %.400q", e.kind, e.Values) }

func startDrivers(t testing.TB) (drivers []*driver) {
	for _, l := range languages {
		drivers = append(drivers, startDriver(t, l.name, l.command(t, false)))
	}
	return drivers
}

func startDriver(t testing.TB, name string, command proc.Command) *driver {
	stdin, input, err := os.Pipe()
	testkit.Must(t, err)
	defer stdin.Close()
	output, stdout, err := os.Pipe()
	testkit.Must(t, err)
	defer stdout.Close()
	// Otherwise glibc reserves 64 MiB for each thread that allocates, which would pass for growth.
	command.Env = append(command.Env, "MALLOC_ARENA_MAX=2")
	command.Stdin, command.Stdout = stdin, stdout
	d := &driver{Process: command.Start(t), name: name, input: input, ended: make(chan struct{})}
	go d.read(t, output)
	t.Cleanup(func() {
		d.Kill()
		<-d.ended
		input.Close()
		if log := d.Stderr(); t.Failed() && log != "" {
			t.Logf("log of the driver %s:\n%s", name, log[max(0, len(log)-logTail):])
		}
	})
	return d
}

func (d *driver) read(t testing.TB, output *os.File) {
	defer close(d.ended)
	defer output.Close()
	for lines := bufio.NewReader(output); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return
		}
		if err := d.deliver(strings.TrimSuffix(line, "\n")); err != nil {
			t.Errorf("the driver %s wrote %.200q: %v", d.name, line, err)
		}
	}
}

func (d *driver) deliver(line string) error {
	number, rest, _ := strings.Cut(line, " ")
	kind, form, _ := strings.Cut(rest, " ")
	values, err := url.ParseQuery(form)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	id, err := strconv.Atoi(number)
	if err != nil || id < 1 || id > len(d.commands) {
		return fmt.Errorf("there is no command %q", number)
	}
	to := d.commands[id-1].events
	if kind == "ok" || kind == "error" {
		to = d.commands[id-1].answer
	}
	testkit.Offer(to, event{kind, values})
	return nil
}

// write sends a command, and returns its number.
func (d *driver) write(verb string, all ...fields) (int, *mailbox, error) {
	form := url.Values{}
	for _, f := range all {
		for name, value := range f {
			if several, ok := value.([]string); ok {
				form[name] = several
			} else {
				form.Set(name, fmt.Sprint(value))
			}
		}
	}
	box := &mailbox{answer: make(chan event, 1), events: make(chan event, maxEvents)}
	d.mu.Lock()
	d.commands = append(d.commands, box)
	id := len(d.commands)
	d.mu.Unlock()

	d.writing.Lock()
	defer d.writing.Unlock()
	_, err := fmt.Fprintln(d.input, id, verb, form.Encode())
	return id, box, err
}
