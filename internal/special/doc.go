// Package special is the destinations that ActiveMQ answers for itself: the scheduler's management topic, the
// statistics plugin's, and the advisory topics. It knows their names, refuses those that are not served, and sends
// the replies. The work is left to its three subpackages.
//
// None of them is a queue or a topic of the broker, so a request is stored nowhere. We turned down a consumer inside the
// node that reads requests from a queue: it would not know whose rights to go by, and could not refuse the send.
package special
