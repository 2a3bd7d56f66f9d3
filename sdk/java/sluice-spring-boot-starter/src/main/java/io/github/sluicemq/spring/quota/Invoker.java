package io.github.sluicemq.spring.quota;

import org.springframework.aop.ProxyMethodInvocation;

/** Takes the calls of one method through the guard, in the way that its return type needs. */
interface Invoker {
    Object invoke(ProxyMethodInvocation invocation) throws Throwable;
}
