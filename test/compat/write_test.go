package compat

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

var (
	newRelease = flag.String("write", "", "write the fixtures of this `release`, such as v1.2.0")
	overwrite  = flag.Bool("overwrite", false, "let -write replace the fixtures of a release that is not out yet")
)

func TestWriteFixtures(t *testing.T) {
	if *newRelease == "" {
		t.Skip("it runs with -write")
	}
	if !regexp.MustCompile(`^v\d+\.\d+\.\d+$`).MatchString(*newRelease) {
		t.Fatalf("%q is not a release; write one such as v1.2.0", *newRelease)
	}
	target := filepath.Join("testdata", *newRelease)
	if _, err := os.Stat(target); !errors.Is(err, fs.ErrNotExist) && !*overwrite {
		t.Fatalf("%s exists, and a release's fixtures never change; name a new release, or add -overwrite if this one is not out yet", target)
	}

	draft := t.TempDir()
	writeKinds(t, filepath.Join(draft, kindsFile))
	recordConversation(t, filepath.Join(draft, conversationFile))
	for _, logStore := range logStores {
		writeYoung(t, draft, logStore)
		writeSettled(t, draft, logStore)
		writeRevived(t, draft, logStore)
	}
	if checkKinds(t, draft); t.Failed() {
		t.Fatal("nothing was written; add what is missing to the story, or try again if the machine was busy")
	}
	testkit.Must(t, os.RemoveAll(target))
	testkit.Must(t, os.CopyFS(target, os.DirFS(draft)))
}

func startWriter(t *testing.T, logStore string) (*proc.Cluster, *proc.Node) {
	c := proc.New(t, 1, "--allow-anonymous", "--log-store", logStore)
	setClock(t, c.Nodes[0], writtenAt)
	c.Start()
	return c, c.Nodes[0]
}

// writeSettled relies on the backup to take the snapshot, and on the kill to come before another.
func writeSettled(t *testing.T, release, logStore string) {
	_, n := startWriter(t, logStore)
	tell(telling{t, n, early})
	startLongPurge(telling{t, n, early})
	backup := request(t, n, http.MethodGet, "/v1/backup", "")
	tell(telling{t, n, late})
	greet(t, n).call("publish", frame{"to": "late.fence"}) // follows what the node proposed unasked
	n.Kill()
	save(t, n, filepath.Join(release, backupFile), backup)
	save(t, n, filepath.Join(release, settledFile(logStore)), archive(t, n.Dir))
}

// writeYoung has what a story cannot: a node's first entries, a member that came and went, and
// an entry so large that it would bring on a write-back.
func writeYoung(t *testing.T, release, logStore string) {
	c, n := startWriter(t, logStore)
	visitor := c.Add("--expect", "0")
	c.Start()
	visitor.Terminate()
	request(t, n, http.MethodDelete, "/v1/cluster/nodes/"+visitor.Name, "")
	var messages []frame
	for i := range largeMessages {
		messages = append(messages, frame{"to": "large", "body": largeBody(i)})
	}
	greet(t, n).call("commit", frame{"messages": messages})
	testkit.Eventually(t, func() error {
		identity, err := os.ReadFile(filepath.Join(n.Dir, "node.json"))
		if bytes.Contains(identity, []byte(visitor.IP)) {
			return errors.New("the node remembers where its visitor was")
		}
		return err
	})
	n.Kill()
	save(t, n, filepath.Join(release, youngFile(logStore)), archive(t, n.Dir))
}

// writeRevived has the record by which a recovered node skips the ids it may have given out.
func writeRevived(t *testing.T, release, logStore string) {
	c, n := startWriter(t, logStore)
	n.Terminate()
	n.Sluice("cluster", "recover", "--force", "--data", n.Dir)
	c.Start()
	greet(t, n).call("publish", frame{"to": "revived", "body": []byte("kept")})
	n.Kill()
	save(t, n, filepath.Join(release, revivedFile(logStore)), archive(t, n.Dir))
}

// archive leaves out the files' owners and times.
func archive(t *testing.T, dir string) []byte {
	var all bytes.Buffer
	w := tar.NewWriter(&all)
	testkit.Must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		testkit.Must(t, err)
		testkit.Must(t, w.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(content))}))
		_, err = w.Write(content)
		return err
	}))
	testkit.Must(t, w.Close())
	return all.Bytes()
}

// save compresses a fixture, unless it tells where it was made.
func save(t *testing.T, n *proc.Node, file string, content []byte) {
	// A shorter host name would turn up by chance.
	const telltaleLength = 8
	host, err := os.Hostname()
	testkit.Must(t, err)
	source, err := os.Getwd()
	testkit.Must(t, err)
	for _, private := range []string{host, source, filepath.Dir(n.Dir), n.IP} {
		if len(private) >= telltaleLength && bytes.Contains(content, []byte(private)) {
			t.Fatalf("%s would hold %q", filepath.Base(file), private)
		}
	}
	var packed bytes.Buffer
	w, err := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	testkit.Must(t, err)
	_, err = w.Write(content)
	testkit.Must(t, errors.Join(err, w.Close()))
	testkit.Must(t, os.WriteFile(file, packed.Bytes(), 0o644))
}
