package jmsmodel

// AdvisoryType is the JMSType of an advisory, and of the replies that the broker itself sends.
const AdvisoryType = "Advisory"

// BrokerName is the name and the id of the broker, which is the whole cluster.
const BrokerName = "sluice"

// Advice is the data structure of an advisory: a *Client, *Consumer, *Producer, *Departure or *DestinationChange,
// or the *Message that died or expired, without its body.
type Advice interface{ advice() }

// Client is a connection that has begun: ActiveMQ's ConnectionInfo, less the password.
type Client struct {
	Connection, ClientID, User string
	// Address is the client's, as in tcp://10.0.0.1:4711.
	Address string
}

// MemberID names a consumer or a producer within one of a connection's sessions.
type MemberID struct {
	Connection     string
	Session, Value int64
}

// Consumer is one that has begun: ActiveMQ's ConsumerInfo.
type Consumer struct {
	ID                                       MemberID
	From                                     Destination
	ClientID, Durable, Selector              string
	Prefetch, Priority                       int
	Browser, NoLocal, Exclusive, Retroactive bool
}

// Producer is one that has begun: ActiveMQ's ProducerInfo.
type Producer struct {
	ID MemberID
	To Destination
}

// Departure is the end of a *Client, a *Consumer or a *Producer: ActiveMQ's RemoveInfo.
type Departure struct{ Of Advice }

// DestinationChange is a queue or a topic that exists, or is gone: ActiveMQ's DestinationInfo.
type DestinationChange struct {
	Destination Destination
	Gone        bool
}

func (*Client) advice()            {}
func (*Consumer) advice()          {}
func (*Producer) advice()          {}
func (*Departure) advice()         {}
func (*DestinationChange) advice() {}
func (*Message) advice()           {}
