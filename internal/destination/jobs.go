package destination

// Jobs is the queue in which the scheduler keeps the messages of JMS and STOMP clients until they are due. It holds
// everybody's, so no wildcard reads it or gives it settings, and only a right over all names covers it.
const Jobs Name = "$scheduled"
