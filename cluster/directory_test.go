package cluster

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/disk"
	"github.com/sluicemq/sluice/cluster/group"
	"github.com/sluicemq/sluice/cluster/internal/discovery"
	"github.com/sluicemq/sluice/cluster/internal/gossip"
	"github.com/sluicemq/sluice/cluster/internal/rescue"
	"github.com/sluicemq/sluice/cluster/internal/snapshot"
	"github.com/sluicemq/sluice/internal/testkit"
)

func TestADirectoryInUseNewerOrOfAnotherStoreIsRefusedByName(t *testing.T) {
	t.Parallel()
	config := Config{Name: "n1", Dir: t.TempDir(), LogStore: "bolt", Examiner: tallyFiles{}}
	refused := func(want string) {
		t.Helper()
		if _, err := Open(config); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), config.Dir) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	n, err := Open(config)
	if err != nil {
		t.Fatal(err)
	}
	refused(datadir.ErrInUse.Error())
	machine, _ := openTally(disk.FS{}, config.Dir)
	if err := n.Start(machine); err != nil {
		t.Fatal(err)
	}
	n.Kill()
	config.LogStore = "wal"
	refused("keeps its log in bolt")
	if err := os.WriteFile(filepath.Join(config.Dir, "node.json"), []byte(`{"format": 99, "id": 7}`), 0o600); err != nil {
		t.Fatal(err)
	}
	refused(datadir.ErrNewer.Error())
}

func TestADirectoryFromAnotherClusterIsRefusedAndHarmsNobody(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		home, abroad := newRig(t, 3, base), newRig(t, 1, base)
		home.write(home.nodes[0], 5, 0)
		abroad.write(abroad.nodes[0], 9, 0)
		if err := home.awaitFailure(home.start(abroad.kill(abroad.nodes[0]))); !errors.Is(err, discovery.ErrForeign) {
			t.Errorf("stopped with %v", err)
		}
		home.awaitRoles(3, 0)
		if total := home.agree().Total; total != 5 {
			t.Errorf("%d commands, want 5", total)
		}
	})
}

func TestANodeWithAnotherSecretIsNeverSeen(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		r := newRig(t, 1, base)
		stranger := r.add("n2", func(c *Config) { c.Secret = []byte("another secret") })
		seed, err := gossip.ParseSeed(r.nodes[0].GossipAddr(), 0)
		testkit.Must(t, err)
		stranger.mesh.Pool.Join(t.Context(), []gossip.Seed{seed})
		time.Sleep(severalRounds)
		if seen := len(r.nodes[0].mesh.Pool.Alive()); seen != 1 || !errors.Is(stranger.Ready(), group.ErrNotJoined) {
			t.Errorf("%d nodes in gossip; the stranger says %v", seen, stranger.Ready())
		}
	})
}

func TestNodesRacingToCreateASecretGetTheSameOne(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "shared", "secret")
	secrets := make([]string, 8)
	var racing sync.WaitGroup
	for i := range secrets {
		racing.Go(func() {
			secret, err := LoadSecret(path)
			if secrets[i] = string(secret); err != nil {
				t.Error(err)
			}
		})
	}
	racing.Wait()
	if distinct := slices.Compact(secrets); len(distinct) != 1 || len(distinct[0]) < 32 {
		t.Errorf("got %q", distinct)
	}
}

func TestASecretIsTheSameHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "secret")
	for _, saved := range []string{"ab", " ab\r\n\r\n", "\xef\xbb\xbfab\n", "\xff\xfea\x00b\x00\r\x00\n\x00"} {
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if secret, err := LoadSecret(path); err != nil || string(secret) != "ab" {
			t.Errorf("%q was read as %q, %v", saved, secret, err)
		}
	}
}

func TestRecoverRevivesAClusterFromOneSurvivor(t *testing.T) {
	onEveryStore(t, func(t *testing.T, base Config) {
		r := newRig(t, 3, base)
		r.write(r.nodes[0], 50, 0)
		testkit.Must(t, r.nodes[0].group.Snapshot())
		r.write(r.nodes[0], 50, 0)
		last := r.agree().Position.Index
		if err := rescue.Recover(r.files(), r.nodes[0].given.Dir, tallyFiles{r.files()}, nil); !errors.Is(err, datadir.ErrInUse) {
			t.Errorf("recovering a running node: %v", err)
		}
		configs, declined := r.killAll(), errors.New("declined")
		if err := rescue.Recover(r.files(), configs[0].Dir, tallyFiles{r.files()}, func(Recovery) error { return declined }); !errors.Is(err, declined) {
			t.Errorf("a declined recovery: %v", err)
		}
		testkit.Must(t, rescue.Recover(r.files(), configs[0].Dir, tallyFiles{r.files()}, func(recovery Recovery) error {
			slices.Sort(recovery.Dropped)
			return unless(recovery.Name == "n1" && recovery.LastIndex >= last && !recovery.LastTime.IsZero() &&
				slices.Equal(recovery.Dropped, []string{"n2", "n3"}), "shown %+v", recovery)
		}))
		r.start(configs[0])
		r.awaitReady()
		if err := r.awaitFailure(r.start(configs[1])); !errors.Is(err, discovery.ErrForeign) {
			t.Errorf("a dropped node stopped with %v", err)
		}
		r.add("n2")
		r.add("n3")
		r.awaitRoles(3, 0)
		if state := r.agree(); state.Total != 100 || len(state.Ended) < 3 {
			t.Errorf("recovered to %+v", state)
		}
	})
}

func TestABackupTakenUnderLoadBuildsANewCluster(t *testing.T) {
	onBothStores(t, func(t *testing.T, base Config) {
		old := newRig(t, 3, base)
		load := old.load(old.nodes...)
		old.write(old.leader(), 500, 0)
		confirmed := old.leader().look().Total
		var backup bytes.Buffer
		testkit.Must(t, old.followers()[0].group.Backup(t.Context(), &backup))
		load.finish()

		r := &rig{t: t, base: base}
		config := r.configFor("fresh")
		flipped := bytes.Clone(backup.Bytes())
		flipped[len(flipped)-10] ^= 1
		for _, damaged := range [][]byte{flipped, backup.Bytes()[:backup.Len()-1], nil} {
			err := rescue.Restore(r.files(), bytes.NewReader(damaged), config.Dir, tallyFiles{r.files()})
			if left, _ := r.files().List(config.Dir); !errors.Is(err, snapshot.ErrDamaged) || len(left) > 0 {
				t.Errorf("a damaged backup gave %v and left %v", err, left)
			}
		}
		testkit.Must(t, rescue.Restore(r.files(), bytes.NewReader(backup.Bytes()), config.Dir, tallyFiles{r.files()}))
		if err := rescue.Restore(r.files(), &backup, config.Dir, tallyFiles{r.files()}); err == nil || !strings.Contains(err.Error(), "not empty") {
			t.Errorf("restoring over a node: %v", err)
		}
		r.start(config)
		r.add("n2")
		r.add("n3")
		r.awaitRoles(3, 0)
		r.write(r.nodes[2], 1, 0)
		if state := r.agree(); state.Total <= confirmed || len(state.Ended) < 3 {
			t.Errorf("%d commands were confirmed before the backup; restored %+v", confirmed, state)
		}
	})
}
