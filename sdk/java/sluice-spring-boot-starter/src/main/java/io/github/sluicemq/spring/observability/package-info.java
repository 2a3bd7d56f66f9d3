/** Health, metrics and traces. Each switches on where the service has Boot's actuator or Micrometer. */
package io.github.sluicemq.spring.observability;
