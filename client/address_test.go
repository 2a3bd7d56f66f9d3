package client

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestServersAreReadFromListsAndURLs(t *testing.T) {
	for servers, want := range map[string][]string{
		"a":                                {"a:7400"},
		"a:1, b ,::1,[::2],[::3]:9":        {"a:1", "b:7400", "[::1]:7400", "[::2]:7400", "[::3]:9"},
		"sluice://u:s@a:1,b:2/?prefetch=1": {"a:1", "b:2"},
	} {
		var s settings
		if err := s.parseServers(servers); err != nil || !slices.Equal(s.addresses, want) || s.tls != nil {
			t.Errorf("%s: got %v, %v", servers, s.addresses, err)
		}
	}
	var s settings
	err := s.parseServers("sluices://ann:p%2Fa@ss@a,b?topic_prefetch=0&prefetch=5")
	if err != nil || s.tls == nil || s.hello.User != "ann" || s.hello.Password != "p/a@ss" || s.queuePrefetch != 5 || s.topicPrefetch != 0 {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestBadServersAreRefusedWithoutShowingThePassword(t *testing.T) {
	for _, servers := range []string{
		"", "a,,b", "a:port", "a:70000", "http://u:hunter2@a", "sluice://u:hunter2%@a", "sluice://u:hunter2/x@a",
		"sluice://u:hunter2@a/jobs", "sluice://u:hunter2@a?prefech=1", "sluice://a?prefetch=-1",
	} {
		var s settings
		if err := s.parseServers(servers); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", servers, err)
		}
	}
}

func TestTheClientPullsInNoServerCode(t *testing.T) {
	const module = "github.com/sluicemq/sluice/"
	out, err := exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	ours := slices.DeleteFunc(strings.Fields(string(out)), func(path string) bool {
		return strings.HasPrefix(path, "github.com/vmihailenco/")
	})
	if want := []string{module + "internal/destination", module + "internal/message", module + "internal/refusal", module + "transport/wire", module + "client"}; !slices.Equal(ours, want) {
		t.Errorf("beside msgpack, the client is built from %v", ours)
	}
}
