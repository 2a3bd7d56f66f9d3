// Package special tests the scheduler, the statistics and the advisories through real nodes, on fake time. Package
// activemq has what needs ActiveMQ's own client.
package special
