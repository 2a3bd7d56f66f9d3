// Package admin is operators' requests and views.
package admin

import "github.com/sluicemq/sluice/internal/broker"

// The views.
type (
	HotKey        = broker.HotKey
	PeekedMessage = broker.PeekedMessage
	QueueInfo     = broker.QueueInfo
	QuotaInfo     = broker.QuotaInfo
	Usage         = broker.Usage
	UserInfo      = broker.UserInfo
)
