package auth

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
)

// A quota's keys may be secrets, such as API keys. Whoever is no admin of the quota sees fingerprints.

const maskPrefix, maskBytes = "hidden:", 8

var (
	maskedKey = regexp.MustCompile(`^` + maskPrefix + `[0-9a-f]{16}$`)
	// refusedKey finds the key in a quota's refusal, also in one that was cut short.
	refusedKey = regexp.MustCompile(`quota ("(?:[^"\\]|\\.)*") for ("(?:[^"\\]|\\.)*"?)`)
)

// mask is the secret that fingerprints are made with. Without it a short key cannot be found by trying them all.
type mask []byte

// key differs from quota to quota, so that what a user knows of one says nothing of another.
func (m mask) key(quota, key string) string {
	mac := hmac.New(sha256.New, m)
	mac.Write([]byte(quota + "\x00" + key))
	return maskPrefix + hex.EncodeToString(mac.Sum(nil)[:maskBytes])
}

// act returns a copy with no key of a quota or a plan.
func (m mask) act(act fsm.Act) fsm.Act {
	act.Values, act.Differences = slices.Clone(act.Values), slices.Clone(act.Differences)
	for i, v := range act.Values {
		switch {
		case v.Name == "key" && act.Subject == fsm.OnQuota:
			act.Values[i].Text = m.key(act.Target, v.Text)
		case v.Name == "key" && act.Subject == fsm.OnPlan:
			act.Values[i].Text = m.key("", v.Text)
		}
	}
	for i, d := range act.Differences {
		if d.Override != "" {
			act.Differences[i].Override = m.key(d.Name, d.Override)
		}
	}
	return act
}

// SeesKeys reports whether the user may be shown a quota's keys.
func (p *Permissions) SeesKeys(quota string) bool {
	return p.rights.Allows(access.Admin, destination.Name(quota))
}

// ShownKey is a key of a quota as the user may see it.
func (p *Permissions) ShownKey(quota, key string) string {
	if key == "" || p.SeesKeys(quota) {
		return key
	}
	return p.mask.key(quota, key)
}

// ShownRule is a quota's settings as the user may see them.
func (p *Permissions) ShownRule(name string, quota policy.Quota) policy.Quota {
	if len(quota.Overrides) == 0 || p.SeesKeys(name) {
		return quota
	}
	masked := make(map[string]policy.Allowance, len(quota.Overrides))
	for key, allowance := range quota.Overrides {
		masked[p.mask.key(name, key)] = allowance
	}
	quota.Overrides = masked
	return quota
}

// ShownText is a text that may hold refusals of quotas, as the user may see it.
func (p *Permissions) ShownText(text string) string {
	return refusedKey.ReplaceAllStringFunc(text, func(found string) string {
		quota, key := RefusedKey(found)
		if p.SeesKeys(quota) {
			return found
		}
		return "quota " + strconv.Quote(quota) + " for " + strconv.Quote(p.mask.key(quota, key))
	})
}

// RefusedKey is the quota and the key that a refusal names, if it names both. Only its words have the key.
func RefusedKey(text string) (quota, key string) {
	found := refusedKey.FindStringSubmatch(text)
	if found == nil {
		return "", ""
	}
	unquote := func(quoted string) string {
		if plain, err := strconv.Unquote(quoted); err == nil {
			return plain
		}
		return quoted
	}
	return unquote(found[1]), unquote(found[2])
}

// CheckUnmasked refuses a fingerprint that is given for a key. It would be taken for a key that nobody has.
func CheckUnmasked(key string) *refusal.Error {
	if !maskedKey.MatchString(key) {
		return nil
	}
	return refusal.New(refusal.BadRequest, "%q is the fingerprint that stands for a key when the user is no admin of its quota; "+
		"give the key itself, which an admin's `sluice export` and `sluice quota show` have", key)
}

// checkUnmasked keeps a viewer's export from replacing the real overrides.
func checkUnmasked(change *policy.Change) *refusal.Error {
	var keys []string
	for _, quota := range change.Set.Quotas {
		keys = slices.AppendSeq(keys, maps.Keys(quota.Overrides))
	}
	for _, place := range change.Unset {
		keys = append(keys, place.Override)
	}
	if keys = slices.DeleteFunc(keys, func(key string) bool { return !maskedKey.MatchString(key) }); len(keys) > 0 {
		return CheckUnmasked(slices.Min(keys))
	}
	return nil
}
