package cluster

import (
	"crypto/hmac"
	"crypto/sha256"
)

// Key derives one from the cluster secret. Every node gets the same, and it tells nothing of the secret or of the
// key for another purpose.
func (h *Host) Key(purpose string) []byte {
	mac := hmac.New(sha256.New, h.config.Secret)
	mac.Write([]byte("sluice key for " + purpose))
	return mac.Sum(nil)
}
