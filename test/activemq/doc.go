// Package activemq runs the stock JMS, Spring and STOMP clients against Sluice and against
// ActiveMQ itself, so that a difference between the two is one that we chose.
//
// The tests need the build tag activemq, and the Debian packages that .ci/run installs: ActiveMQ,
// a JDK, Maven, PostgreSQL, and the STOMP clients of Python and PHP. The programs that they run
// are in testdata, where each directory with a pom.xml has libraries of its own.
// We turned down recorded traffic: much of JMS, such as redelivery, happens in the client.
package activemq
