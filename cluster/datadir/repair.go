package datadir

import "time"

// Repair is damage that a node found, and made good.
type Repair struct {
	At    time.Time `json:"at"`
	Cause string    `json:"cause"`
}
