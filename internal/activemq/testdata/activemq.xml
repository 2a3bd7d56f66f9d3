<?xml version="1.0" encoding="UTF-8"?>
<beans xmlns="http://www.springframework.org/schema/beans" xmlns:amq="http://activemq.apache.org/schema/core">
  <broker xmlns="http://activemq.apache.org/schema/core" brokerName="shop"
          splitSystemUsageForProducersConsumers="true" producerSystemUsagePortion="70" consumerSystemUsagePortion="30">
    <destinationPolicy>
      <policyMap>
        <policyEntries>
          <policyEntry queue="notify.>" producerFlowControl="true" memoryLimit="1mb" queuePrefetch="10">
            <pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy>
            <deadLetterStrategy>
              <sharedDeadLetterStrategy processExpired="false">
                <deadLetterQueue><queue physicalName="notify.failed"/></deadLetterQueue>
              </sharedDeadLetterStrategy>
            </deadLetterStrategy>
          </policyEntry>
          <policyEntry queue="notify.bulk" producerFlowControl="false" maxPageSize="500"/>
          <policyEntry queue="orders,refunds">
            <deadLetterStrategy><individualDeadLetterStrategy queuePrefix="DLQ." useQueueForQueueMessages="true"/></deadLetterStrategy>
          </policyEntry>
          <policyEntry topic="prices.*" topicPrefetch="50"/>
          <policyEntry topic=">" topicPrefetch="32766"/>
        </policyEntries>
      </policyMap>
    </destinationPolicy>
    <systemUsage>
      <systemUsage sendFailIfNoSpaceAfterTimeout="3000">
        <memoryUsage><memoryUsage limit="512 mb"/></memoryUsage>
        <storeUsage><storeUsage limit="10 gb"/></storeUsage>
        <tempUsage><tempUsage limit="1 gb"/></tempUsage>
      </systemUsage>
    </systemUsage>
    <plugins>
      <simpleAuthenticationPlugin><users><authenticationUser username="shop" password="example"/></users></simpleAuthenticationPlugin>
    </plugins>
  </broker>
</beans>
