package datadir

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"
)

// format is the newest layout of a data directory that this build can read.
const format = 2

const idLength = 16

// Identity is what a directory remembers about its node.
type Identity struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	// Serial counts the updates, so that the newer of two sound copies is known.
	Serial uint64 `json:"serial,omitempty"`
	// Cluster is empty until the node founds a cluster or is contacted by one.
	Cluster string `json:"cluster,omitempty"`
	// Admitted tells a node that was removed from one that has yet to join.
	Admitted bool   `json:"admitted,omitempty"`
	LogStore string `json:"log_store,omitempty"`
	// LogSealed says that the log has been opened in format 2, so that all of its parts must be there.
	LogSealed bool `json:"log_sealed,omitempty"`
	// Boots counts the node's starts.
	Boots uint32 `json:"boots"`
	// Peers are the gossip addresses at which the other members were last seen.
	Peers []string `json:"peers,omitempty"`
	// Secret is a second copy of a cluster secret that is kept in the directory.
	Secret []byte `json:"secret,omitempty"`
	// Revived says that the state came by Restore or Recover, and has yet to skip the ids that it may have lost.
	Revived bool `json:"revived,omitempty"`

	// Unsure outlasts the torn bytes that caused it, until a leader has refilled the log.
	Unsure *Unsure `json:"doubt,omitempty"`
	// Dispute and Diverged outlast a restart, as no file shows either.
	Dispute  *Dispute `json:"dispute,omitempty"`
	Diverged string   `json:"diverged,omitempty"`

	Repairs    uint32  `json:"repairs,omitempty"`
	LastRepair *Repair `json:"last_repair,omitempty"`
	// Rebuilding lasts from setting the files aside until the node has caught up.
	Rebuilding bool `json:"rebuilding,omitempty"`
	// AsideIsSpare says that the others hold all that is in SetAside, as they need not after a divergence or a recovery.
	AsideIsSpare bool `json:"aside_is_spare,omitempty"`
	// Renewal is the step of Renew that is under way.
	Renewal renewal `json:"renewal,omitempty"`
}

// Unsure is why a node cannot prove that it holds all that it acknowledged.
type Unsure struct {
	Cause string `json:"cause"`
	// Index and Term are of the last entry that it is known to have acknowledged.
	Index uint64 `json:"index"`
	Term  uint64 `json:"term"`
	// Deep says that more than the last append is gone.
	Deep bool `json:"deep,omitempty"`
}

// Dispute is an entry that replicas applied differently, with no majority for either result.
type Dispute struct {
	Index uint64 `json:"index"`
	// Digests has each result, by node id.
	Digests map[string]uint32 `json:"digests"`
}

// Repair is damage that a node found, and made good.
type Repair struct {
	At    time.Time `json:"at"`
	Cause string    `json:"cause"`
}

// Repaired counts a repair.
func (i *Identity) Repaired(at time.Time, cause string) {
	i.Repairs, i.LastRepair = i.Repairs+1, &Repair{At: at.UTC().Truncate(time.Second), Cause: cause}
}

// NewID returns a random id for a node or a cluster.
func NewID() string { return strings.ToLower(rand.Text()[:idLength]) }

// identityCopy is one of the two files that hold the identity.
type identityCopy struct {
	Identity
	text   []byte
	sealed bool
	err    error
}

func (d *Dir) readCopy(name string) (c identityCopy) {
	if c.text, c.err = d.files.ReadFile(d.Path(name)); c.err == nil {
		c.sealed, c.err = Unseal(c.text, &c.Identity)
	}
	if c.err == nil && (c.ID == "" || !c.sealed && c.Format != 1) {
		c.err = errors.New("a part of it is missing")
	}
	if c.err != nil {
		c.err = Blame(fmt.Errorf("%s: %w", d.Path(name), c.err))
	}
	return c
}

// load reads the identity from whichever copy is sound. It writes nothing.
func (d *Dir) load() (identity Identity, err error) {
	first, second := d.readCopy(identityFile), d.readCopy(identityCopyFile)
	var claimed struct{ Format int }
	_ = json.Unmarshal(first.text, &claimed) // the other fields may have any form
	flipped := first.err != nil && second.err == nil && len(first.text) == len(second.text)
	if claimed.Format > format && !flipped || first.err != nil && second.Format > format {
		return identity, fmt.Errorf("data directory %s is %w (%d; this build reads up to %d); run a newer Sluice",
			d.path, ErrNewer, max(claimed.Format, second.Format), format)
	}
	for _, err := range []error{first.err, second.err} {
		if err != nil && !errors.Is(err, ErrDamaged) {
			return identity, err
		}
	}
	switch {
	case first.err == nil && second.err == nil:
		identity = d.choose(first.Identity, second.Identity)
	case first.err == nil:
		if identity = first.Identity; first.sealed {
			d.flaw = second.err
		}
	case second.err == nil:
		if identity = second.Identity; d.holdsData() { // or else the very first write was cut short
			d.flaw = first.err
		}
	case errors.Is(first.err, fs.ErrNotExist) && errors.Is(second.err, fs.ErrNotExist) && !d.holdsData():
		identity = Identity{ID: NewID()}
	default:
		identity, d.lost = Identity{ID: NewID()}, first.err
	}
	return identity, nil
}

// choose settles between two copies that pass their checksums. The second is one update ahead if
// that was cut short. Either may also be an old version of itself, or another node's.
func (d *Dir) choose(first, second Identity) (identity Identity) {
	renewing := second.Renewal != "" && second.Serial > first.Serial
	switch {
	case first.ID != second.ID && !renewing:
		identity = Identity{ID: NewID()}
		d.lost = Damaged("%s and %s are of different nodes", d.Path(identityFile), d.Path(identityCopyFile))
	case first.Serial > second.Serial:
		identity, d.flaw = first, Damaged("%s is out of date", d.Path(identityCopyFile))
	case first.Serial+1 < second.Serial:
		identity, d.flaw = second, Damaged("%s is out of date", d.Path(identityFile))
	default:
		identity = second
	}
	return identity
}

// Identity returns the current identity. It never waits for the disk.
func (d *Dir) Identity() Identity { return *d.identity.Load() }

// Lost says why neither copy of the identity could be read, if so. Identity is then a blank one.
func (d *Dir) Lost() error { return d.lost }

// Update changes the identity durably.
func (d *Dir) Update(change func(*Identity)) error {
	d.writing.Acquire()
	defer d.writing.Release()
	identity := d.Identity()
	serial := identity.Serial
	change(&identity)
	identity.Format, identity.Serial = format, serial+1
	text, err := Seal(identity)
	if err != nil {
		return err
	}
	// The copy comes first, so that it is never the older of the two.
	for _, name := range []string{identityCopyFile, identityFile} {
		if err := d.files.WriteFile(d.Path(name), text); err != nil {
			return Blame(fmt.Errorf("saving the node's identity: %w", err))
		}
	}
	d.identity.Store(&identity)
	d.written, d.flaw = text, nil
	return nil
}

// Keep writes the identity again if its files have changed since this process last wrote them.
func (d *Dir) Keep() error {
	d.writing.Acquire()
	known := d.written != nil
	d.writing.Release()
	if !known || d.Verify() == nil {
		return nil
	}
	return errors.Join(d.files.MkdirAll(d.path), d.Update(func(*Identity) {}))
}

// Verify says what is wrong with either copy of the identity. Any Update mends it.
func (d *Dir) Verify() error {
	d.writing.Acquire()
	defer d.writing.Release()
	if d.written == nil {
		return d.flaw
	}
	for _, name := range []string{identityFile, identityCopyFile} {
		if found := d.readCopy(name); found.err != nil {
			return found.err
		} else if !bytes.Equal(found.text, d.written) {
			return Damaged("%s is not as this node wrote it", d.Path(name))
		}
	}
	return nil
}
