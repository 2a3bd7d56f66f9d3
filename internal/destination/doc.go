// Package destination is the names of queues, topics and subscriptions, and all that a name says.
// No other package looks inside one.
//
//	orders.eu                        a queue or a topic
//	orders.*,audit.>                 a list of patterns
//	billing@orders.*                 the queue behind a subscription
//	*kept@orders.eu                  the recent messages of a topic
//	to%20do                          what a JMS or STOMP client calls "to do"
//	$temp.reply                      a temporary queue or topic
//	Consumer.a.VirtualTopic.orders   a queue that a virtual topic feeds
//
// A Name is its own text. We turned down a parsed struct: names are map keys and stored bytes far
// more often than they are taken apart.
package destination
