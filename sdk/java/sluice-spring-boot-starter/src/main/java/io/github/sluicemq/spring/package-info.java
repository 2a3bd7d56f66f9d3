/** Connects a Spring Boot service to a Sluice cluster. It needs only the property {@code sluice.servers}. */
package io.github.sluicemq.spring;
