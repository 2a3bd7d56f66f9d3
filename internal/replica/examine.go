// Package replica is one state machine, its disk and its proposals.
package replica

import "github.com/sluicemq/sluice/internal/broker"

// Examiner reads a replica's files without running it.
type Examiner = broker.Examiner
