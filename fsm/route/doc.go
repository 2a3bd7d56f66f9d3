// Package route says where the messages of a destination go, and under what policy: which of the policy's
// routes forward them, and which queues a topic feeds.
//
// All that it holds is derived from the policy and from the queues, so none of it is stored. Putting a
// message into those queues is left to fsm.
//
// A topic leads to audiences, and an audience lists its queues. We turned down a list of queues for each
// topic: every subscriber that came or went would outdate the lists of all the topics that it matches.
// They are worked out on first use and cached, since a topic exists only by being published to.
package route
