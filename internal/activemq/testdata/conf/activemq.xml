<?xml version="1.0" encoding="UTF-8"?>
<beans xmlns="http://www.springframework.org/schema/beans">
  <bean class="org.springframework.beans.factory.config.PropertyPlaceholderConfigurer">
    <property name="locations"><list><value>file:${activemq.conf}/shop.properties</value></list></property>
  </bean>
  <bean id="dead" class="org.apache.activemq.broker.region.policy.IndividualDeadLetterStrategy">
    <property name="queuePrefix" value="DLQ."/>
    <property name="processExpired"><value>false</value></property>
  </bean>
  <broker xmlns="http://activemq.apache.org/schema/core" schedulePeriodForDestinationPurge="10000">
    <destinationPolicy><policyMap><policyEntries>
      <policyEntry queue=">" memoryLimit="1mb" deadLetterStrategy="#dead"/>
      <policyEntry queue="${urgent.queues}" prioritizedMessages="true" gcInactiveDestinations="true" deadLetterStrategy="#dead"/>
      <policyEntry topic="prices.>" memoryLimit="${prices.limit:64 mb}"/>
    </policyEntries></policyMap></destinationPolicy>
    <destinationInterceptors><virtualDestinationInterceptor><virtualDestinations>
      <compositeQueue name="pay.in">
        <forwardTo>
          <filteredDestination selector="region = '${region}'
                                         AND amount &gt; 0" queue="pay.${region}"/>
          <filteredDestination selector="amount &gt; 100" topic="audit"/>
        </forwardTo>
      </compositeQueue>
      <compositeTopic name="news" forwardOnly="false">
        <forwardTo><queue physicalName="news archive"/></forwardTo>
      </compositeTopic>
      <virtualTopic name="Orders.*" prefix="Sub.*."/>
    </virtualDestinations></virtualDestinationInterceptor></destinationInterceptors>
    <systemUsage><systemUsage><storeUsage><storeUsage limit="${store.limit:2 gb}"/></storeUsage></systemUsage></systemUsage>
    <transportConnectors>
      <transportConnector name="openwire" uri="tcp://${host}:${port:61617}?maximumConnections=1000"/>
    </transportConnectors>
    <plugins>
      <redeliveryPlugin>
        <redeliveryPolicyMap><redeliveryPolicyMap>
          <defaultEntry><redeliveryPolicy maximumRedeliveries="4" initialRedeliveryDelay="4000" redeliveryDelay="8000"/></defaultEntry>
        </redeliveryPolicyMap></redeliveryPolicyMap>
      </redeliveryPlugin>
      <jaasAuthenticationPlugin configuration="shop"/>
      <authorizationPlugin><map><authorizationMap><authorizationEntries>
        <authorizationEntry queue=">" read="admins" write="admins" admin="admins"/>
        <authorizationEntry topic=">" read="admins" write="admins" admin="admins"/>
        <authorizationEntry queue="pay.>" read="billing" write="shops, billing" admin="shops"/>
        <authorizationEntry topic="ActiveMQ.Advisory.>" read="*" write="*" admin="*"/>
      </authorizationEntries></authorizationMap></map></authorizationPlugin>
    </plugins>
  </broker>
</beans>
