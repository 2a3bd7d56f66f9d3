package limits

import (
	"encoding/json"
	"strconv"
)

// Limit is how many permits may be out at once. It may be 0 or Unlimited.
type Limit int64

func (l Limit) String() string {
	if l == Unlimited {
		return unlimited
	}
	return strconv.FormatInt(int64(l), 10)
}

// MarshalJSON writes a number, or "unlimited".
func (l Limit) MarshalJSON() ([]byte, error) {
	if l == Unlimited {
		return json.Marshal(unlimited)
	}
	return json.Marshal(int64(l))
}

// UnmarshalJSON reads what MarshalJSON writes.
func (l *Limit) UnmarshalJSON(data []byte) error {
	if string(data) == strconv.Quote(unlimited) {
		*l = Unlimited
		return nil
	}
	return json.Unmarshal(data, (*int64)(l))
}
