// Package auth says who a login is, and what that user may do. It slows those who guess passwords, and
// puts a name to each act in the audit trail.
//
// The users themselves are replicated state, and the rights are fsm/access. Ending the sessions of a
// user who has changed is left to the broker. We turned down checking a password on the leader: each
// node has the hashes, so a login needs no other node, and works while there is no leader.
package auth
