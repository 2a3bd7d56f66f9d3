package access

import (
	"fmt"
	"regexp"
)

// MaxPassword is the most bytes that bcrypt reads.
const MaxPassword = 72

// userName has no colon, which would end it in HTTP's basic authentication.
var userName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@-]{0,127}$`)

// CheckUserName says why a user cannot have this name.
func CheckUserName(name string) error {
	if !userName.MatchString(name) {
		return fmt.Errorf("%.140q cannot name a user; use up to 128 letters, digits and . _ @ -, starting with a letter or a digit", name)
	}
	return nil
}
