package tcp_test

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/transport/wire"
)

// constants reads the string constants of a type from source, so that none can be missed.
func constants(t *testing.T, kind string, paths ...string) map[string]string {
	t.Helper()
	found := map[string]string{}
	for _, path := range paths {
		for _, match := range regexp.MustCompile(`(\w+) +`+kind+` = "(\w+)"`).FindAllStringSubmatch(read(t, path), -1) {
			found[match[1]] = match[2]
		}
	}
	if len(found) == 0 {
		t.Fatalf("no %s constants in %v", kind, paths)
	}
	return found
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheWireAgreesWithTheBroker(t *testing.T) {
	if wire.MaxItems < broker.MaxTransactionOps {
		t.Error("a frame cannot hold the largest transaction")
	}
}

func TestTheProtocolPageNamesEveryFrameAndField(t *testing.T) {
	page := read(t, "../../docs/protocol.md")
	names := slices.Concat(
		slices.Collect(maps.Values(constants(t, "Verdict", "../wire/consume.go"))),
		slices.Collect(maps.Values(constants(t, "Op", "../wire/request.go", "../wire/event.go"))))
	for _, file := range []string{"refusal", "request", "publish", "consume", "event", "discovery"} {
		for _, match := range regexp.MustCompile(`\(c, "(\w+)"`).FindAllStringSubmatch(read(t, "../wire/"+file+".go"), -1) {
			names = append(names, match[1])
		}
	}
	for _, name := range names {
		if !strings.Contains(page, "`"+name+"`") && !strings.Contains(page, "### "+name+"\n") {
			t.Errorf("docs/protocol.md does not mention %s", name)
		}
	}
}
