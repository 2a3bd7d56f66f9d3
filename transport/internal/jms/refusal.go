package jms

import (
	"errors"

	"github.com/sluicemq/sluice/internal/refusal"
)

// Kinds of refusal for which JMS has exceptions of their own.
const (
	BadSelector refusal.Code = "bad_request: selector"
	BadClientID refusal.Code = "in_use: client id"
)

// MaxName bounds a client's name for a consumer, a producer or a transaction.
const MaxName = 1024

func nameTooLong(name string) *refusal.Error {
	return refusal.New(refusal.TooLarge, "the name %.40q... has %d bytes; use at most %d", name, len(name), MaxName)
}

func nameInUse(name string) *refusal.Error {
	return refusal.New(refusal.BadRequest, "the subscription %.80q exists already; use another id", name)
}

// Describe is a refusal for a protocol that has no field for its code.
func Describe(err *refusal.Error) string { return string(err.Code) + ": " + err.Message }

// refused is the broker's error as a refusal. Any other comes from a cancelled context.
func refused(err error) *refusal.Error {
	if err == nil {
		return nil
	}
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		return refused
	}
	return refusal.New(refusal.Unavailable, "the connection is closing: %v", err)
}
