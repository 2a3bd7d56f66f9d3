/** Makes the cluster the token server of Sentinel's rules that have {@code clusterMode}. */
package io.github.sluicemq.spring.sentinel;
