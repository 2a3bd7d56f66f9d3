package proc

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/testkit"
)

// Command is one run of the binary.
type Command struct {
	// Program is by default the one under test.
	Program string
	Args    []string
	// Env adds to the test's environment, from which all SLUICE_ variables are removed.
	Env   []string
	Stdin io.Reader
	// Stdout, if set, gets what it prints, which is then not kept.
	Stdout io.Writer
	// Dir is the working directory; by default an empty temporary one.
	Dir string
}

// Result is what a finished process left behind. Status is -1 if a signal ended it.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Process is a running Command. It is killed when the test ends.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

// Run runs the command to its end.
func (c Command) Run(t testing.TB) Result {
	t.Helper()
	return c.Start(t).Wait()
}

// Output runs the command, requires success and returns what it printed.
func (c Command) Output(t testing.TB) string {
	t.Helper()
	result := c.Run(t)
	if result.Status != 0 {
		t.Fatalf("sluice %s: exit status %d\n%s", strings.Join(c.Args, " "), result.Status, result.Stderr)
	}
	return result.Stdout
}

// Start starts the command and does not wait for it. Under -short it skips the test.
func (c Command) Start(t testing.TB) *Process {
	t.Helper()
	testkit.Long(t, "real processes")
	if c.Dir == "" {
		c.Dir = t.TempDir()
	}
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SLUICE_") })
	p := &Process{t: t, cmd: exec.Command(cmp.Or(c.Program, Binary()), c.Args...), exited: make(chan struct{})}
	p.cmd.Env = slices.Concat(inherited, c.Env)
	p.cmd.Dir, p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = c.Dir, c.Stdin, &p.stdout, &p.stderr
	if c.Stdout != nil {
		p.cmd.Stdout = c.Stdout
	}
	p.cmd.WaitDelay = time.Second // for children that keep its pipes open
	dieWithParent(p.cmd)
	if err := p.cmd.Start(); err != nil {
		t.Fatalf("starting sluice (does TestMain call proc.Main?): %v", err)
	}
	go func() {
		_ = p.cmd.Wait() // Wait reports the exit status from ProcessState
		close(p.exited)
	}()
	t.Cleanup(p.Kill)
	return p
}

// Wait waits for the process to end.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(testkit.Patience):
		p.t.Fatalf("%v still runs after %v:\n%s", p.cmd.Args[1:], testkit.Patience, p.Stderr())
	}
	return Result{Stdout: p.Stdout(), Stderr: p.Stderr(), Status: p.cmd.ProcessState.ExitCode()}
}

// Running reports whether the process has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Stdout is what the process has printed so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr is what the process has logged so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Kill is kill -9. It returns once the process is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if it has ended already
	<-p.exited
}

// Terminate sends SIGTERM and waits for the process to end.
func (p *Process) Terminate() Result {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	return p.Wait()
}

// Freeze sends SIGSTOP: the process keeps its connections and answers nothing.
func (p *Process) Freeze() { p.signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (p *Process) Thaw() { p.signal(syscall.SIGCONT) }

func (p *Process) signal(s syscall.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(s); err != nil {
		p.t.Fatalf("sending %v to %v: %v\n%s", s, p.cmd.Args[1:], err, p.Stderr())
	}
}

// RSS is the resident memory of the process in bytes, now and at its peak.
func (p *Process) RSS() (now, peak int64) {
	p.t.Helper()
	return p.memory("VmRSS"), p.memory("VmHWM")
}

// PeakReserved is the most address space that the process has had, in bytes. Unlike RSS, it shows a large
// allocation that was never written to.
func (p *Process) PeakReserved() int64 {
	p.t.Helper()
	return p.memory("VmPeak")
}

func (p *Process) memory(field string) int64 {
	p.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	testkit.Must(p.t, err)
	_, rest, _ := strings.Cut(string(status), field+":")
	number, _, _ := strings.Cut(rest, "kB")
	kib, err := strconv.ParseInt(strings.TrimSpace(number), 10, 64)
	if err != nil {
		p.t.Fatalf("reading %s: %v", field, err)
	}
	return kib << 10
}

// CPU is the processor time that the process has used, to the hundredth of a second.
func (p *Process) CPU() time.Duration {
	p.t.Helper()
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid))
	testkit.Must(p.t, err)
	const utime, tick = 11, 10 * time.Millisecond // its place after the program's name; stime is next
	var user, system int64
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	_, err = fmt.Sscan(fields[utime]+" "+fields[utime+1], &user, &system)
	testkit.Must(p.t, err)
	return time.Duration(user+system) * tick
}

// output is a buffer that may be read while the process writes.
type output struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}
