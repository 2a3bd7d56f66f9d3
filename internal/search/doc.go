// Package search finds the messages of a queue that a filter chooses, in this node's replica.
//
// An id or a key leads straight to its messages. Anything else takes a walk through the queue, in steps
// short enough that Apply does not wait, and contents are read outside its lock. What is done with the
// messages is left to packages admin and operation. We turned down an index of headers: every publish
// would pay for it, and it would serve a few searches a day.
package search
