package jmsmodel

import (
	"cmp"
	"slices"

	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
)

// attachment is what a message.Message has no field for. Every property is a header too,
// as text, so only those of other types are here.
type attachment struct {
	*Message
	nullBody bool
	typed    []javaio.Entry
}

const attachmentVersion = 1

// code reports whether the attachment is whole and of a version that we know.
func (a *attachment) code(c *javaio.Coder) bool {
	version := byte(attachmentVersion)
	c.Byte(&version)
	c.Byte((*byte)(&a.Form))
	c.Bool(&a.Compressed)
	c.Bool(&a.nullBody)
	c.UTF(&a.ID.Connection)
	c.Long(&a.ID.Session)
	c.Long(&a.ID.Producer)
	c.Long(&a.ID.Sequence)
	c.Long(&a.Timestamp)
	c.Long(&a.Expiration)
	c.Int(&a.GroupSequence)
	c.Entries(&a.typed)
	a.codeTail(c)
	return c.Err() == nil && version == attachmentVersion && a.Form >= Empty && a.Form <= Text && a.Origin.Kind <= TempTopic
}

// codeTail codes the fields that most messages lack, and nothing if they are all zero. A reader stops
// after the last field that it knows, so one may be added at the end under the same version.
func (a *attachment) codeTail(c *javaio.Coder) {
	before := *c
	if c.Reading() && len(c.Buffer()) == 0 {
		return
	}
	c.Bool(&a.Deflated)
	c.Bool(&a.Verbatim)
	c.Byte((*byte)(&a.Origin.Kind))
	c.UTF(&a.Origin.Name)
	c.UTF(&a.User)
	c.UTF(&a.Alias)
	a.codeTransaction(c)
	if c.Present(a.Blob != nil) {
		a.Blob = cmp.Or(a.Blob, new(Blob))
		c.UTF(&a.Blob.MIMEType)
		c.Bool(&a.Blob.DeletedByBroker)
	}
	if !c.Reading() && c.Err() == nil && slices.Max(c.Buffer()[len(before.Buffer()):]) == 0 {
		*c = before
	}
}

// codeTransaction leaves out the connection if that is the sender's, as it nearly always is.
func (a *attachment) codeTransaction(c *javaio.Coder) {
	tx := &a.Transaction
	if !c.Present(*tx != TransactionID{}) {
		return
	}
	c.Long(&tx.Number)
	if c.UTF(&tx.Xid); c.Present(tx.Connection != a.ID.Connection) {
		c.UTF(&tx.Connection)
	} else {
		tx.Connection = a.ID.Connection
	}
}
