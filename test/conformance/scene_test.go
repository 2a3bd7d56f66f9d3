package conformance

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
)

// scene is one driver's part in a scenario.
type scene struct {
	testing.TB
	driver *driver
	// next is the driver after it, for what should cross languages.
	next *driver
	// faults are those that it has yet to face.
	faults []*fault
	// step is the case of a table that it has come to.
	step string
}

// fault strikes once, when every scene is ready for it or has ended.
type fault struct {
	ready  sync.WaitGroup
	struck chan struct{}
}

// play runs a story on all drivers at once, as a subtest each. They share the faults, in order.
func (s suite) play(t *testing.T, story func(*scene), strikes ...func()) {
	faults := make([]*fault, len(strikes))
	for i := range faults {
		faults[i] = &fault{struck: make(chan struct{})}
		faults[i].ready.Add(len(s.drivers))
	}
	var scenes sync.WaitGroup
	defer scenes.Wait()
	for i, d := range s.drivers {
		sc := &scene{driver: d, next: s.drivers[(i+1)%len(s.drivers)], faults: faults}
		scenes.Go(func() {
			defer func() {
				for len(sc.faults) > 0 {
					sc.invite()
				}
			}()
			t.Run(d.name, func(t *testing.T) {
				sc.TB = t
				defer func() {
					if t.Failed() && sc.step != "" {
						t.Log("this was with", sc.step)
					}
				}()
				story(sc)
			})
		})
	}
	struck := 0
	defer func() {
		for _, f := range faults[struck:] { // a strike has ended the test
			close(f.struck)
		}
	}()
	for ; struck < len(faults); struck++ {
		faults[struck].ready.Wait()
		strikes[struck]()
		close(faults[struck].struck)
	}
}

// invite says that the scene is ready for the next fault. The channel is closed once that has struck.
func (s *scene) invite() <-chan struct{} {
	f := s.faults[0]
	s.faults = s.faults[1:]
	f.ready.Done()
	return f.struck
}

// face waits for the next fault.
func (s *scene) face() {
	s.Helper()
	testkit.Receive(s, s.invite())
}

// with is the scene as another driver plays it.
func (s *scene) with(d *driver) *scene { return &scene{TB: s.TB, driver: d} }

// own names a queue or a quota that no other scene uses.
func (s *scene) own(word string) string {
	_, name, _ := strings.Cut(s.Name(), "/")
	return strings.ReplaceAll(name, "/", ".") + "." + word
}

func (s *scene) eventually(check func() error) {
	s.Helper()
	testkit.Must(s, testkit.Poll(*patience, check))
}

// same ends the scene at the first difference between two lists.
func (s *scene) same(what string, got, want []string) {
	s.Helper()
	if slices.Equal(got, want) {
		return
	}
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	excerpt := func(list []string) []string { return list[at:min(len(list), at+8)] }
	s.Fatalf("%s: got %d and want %d; from place %d on, got %.40q and want %.40q", what, len(got), len(want), at, excerpt(got), excerpt(want))
}

// numbered returns prefix0, prefix1 and so on.
func numbered(prefix string, count int) []string {
	list := make([]string, count)
	for i := range list {
		list[i] = prefix + strconv.Itoa(i)
	}
	return list
}
