<!-- The reference broker. Priorities and the scheduler, always on in Sluice, are switched on. -->
<beans xmlns="http://www.springframework.org/schema/beans"
       xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
       xsi:schemaLocation="http://www.springframework.org/schema/beans http://www.springframework.org/schema/beans/spring-beans-2.0.xsd
                           http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd">
  <bean class="org.springframework.beans.factory.config.PropertyPlaceholderConfigurer"/>
  <broker xmlns="http://activemq.apache.org/schema/core" useJmx="false" schedulerSupport="true" dataDirectory="${data}">
    <destinationInterceptors>
      <virtualDestinationInterceptor>
        <virtualDestinations>
          <compositeQueue name="routed.in">
            <forwardTo>
              <queue physicalName="routed.all"/>
              <topic physicalName="routed.audit.eu"/>
              <filteredDestination queue="routed.large" selector="amount > 10"/>
            </forwardTo>
          </compositeQueue>
          <virtualTopic name="VirtualTopic.>"/>
          <virtualTopic name="Paints.>" prefix="Sub.*." selectorAware="true"/>
        </virtualDestinations>
      </virtualDestinationInterceptor>
    </destinationInterceptors>
    <destinationPolicy>
      <policyMap>
        <policyEntries>
          <policyEntry queue="priority.>" prioritizedMessages="true"/>
          <policyEntry topic="unheard.>" sendAdvisoryIfNoConsumers="true"/>
          <policyEntry queue="block.>" memoryLimit="64kb">
            <pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy>
          </policyEntry>
          <policyEntry queue="fail.>" memoryLimit="64kb">
            <pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy>
          </policyEntry>
        </policyEntries>
      </policyMap>
    </destinationPolicy>
    <plugins><statisticsBrokerPlugin/></plugins>
    <systemUsage><systemUsage sendFailIfNoSpace="${failing}"/></systemUsage>
    <transportConnectors>
      <transportConnector name="openwire" uri="tcp://${openwire}"/>
      <transportConnector name="stomp" uri="stomp://${stomp}"/>
    </transportConnectors>
  </broker>
</beans>
