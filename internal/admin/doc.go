// Package admin is the requests and views of operators, and of protocols with no lasting connection.
// It checks the caller's rights, and shapes what the replica, the broker and the observer know into
// the documents that users see. It keeps no state, and knows no wire format but their JSON keys.
//
// A read waits briefly for the replica to be current, and then answers from what it has. We turned
// down failing it: an operator needs answers most when there is no leader.
package admin
