package io.github.sluicemq.spring.quota;

import io.github.sluicemq.spring.RateLimited;
import io.github.sluicemq.spring.SluiceAutoConfiguration;
import org.springframework.aop.config.AopConfigUtils;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.ImportBeanDefinitionRegistrar;
import org.springframework.context.annotation.Role;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.Order;
import org.springframework.core.env.Environment;
import org.springframework.core.type.AnnotationMetadata;
import org.springframework.web.reactive.DispatcherHandler;
import org.springframework.web.reactive.HandlerResultHandler;
import org.springframework.web.reactive.result.method.annotation.RequestMappingHandlerAdapter;
import org.springframework.web.server.WebFilter;
import org.springframework.web.servlet.DispatcherServlet;
import org.springframework.web.servlet.handler.MappedInterceptor;

/** Turns {@link RateLimited} on. */
@AutoConfiguration(after = SluiceAutoConfiguration.class, beforeName = {
    "org.springframework.boot.autoconfigure.web.reactive.error.ErrorWebFluxAutoConfiguration",
    "org.springframework.boot.webflux.autoconfigure.error.ErrorWebFluxAutoConfiguration"
})
@Import(RateLimitedAutoConfiguration.Proxies.class)
public class RateLimitedAutoConfiguration {
    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static RateLimitedAdvisor sluiceRateLimitedAdvisor(BeanFactory beans, Environment environment) {
        return new RateLimitedAdvisor(beans, environment);
    }

    @Bean
    static StartupCheck sluiceRateLimitedCheck(ConfigurableListableBeanFactory beans, RateLimitedAdvisor advisor) {
        return new StartupCheck(beans, advisor);
    }

    /** Boot makes no proxies under some settings of {@code spring.aop}, and quotas must hold under all. */
    static class Proxies implements ImportBeanDefinitionRegistrar {
        @Override
        public void registerBeanDefinitions(AnnotationMetadata metadata, BeanDefinitionRegistry registry) {
            AopConfigUtils.registerAutoProxyCreatorIfNecessary(registry);
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(DispatcherServlet.class)
    @ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
    static class Mvc {
        @Bean
        MappedInterceptor sluiceServletInterceptor() {
            return new MappedInterceptor(null, new ServletInterceptor());
        }

        @Bean
        ServletRefusals sluiceServletRefusals() {
            return new ServletRefusals();
        }

        @Bean
        ServletCatchAllBypass sluiceServletCatchAllBypass(ApplicationContext context, ServletRefusals refusals) {
            return new ServletCatchAllBypass(context, refusals);
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(DispatcherHandler.class)
    @ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.REACTIVE)
    static class WebFlux {
        @Bean
        @Order(Ordered.HIGHEST_PRECEDENCE)
        WebFilter sluiceExchangeFilter() {
            return ReactiveExchange::filter;
        }

        @Bean
        ReactiveRefusals sluiceReactiveRefusals() {
            return new ReactiveRefusals();
        }

        @Bean
        ExceptionHandlers sluiceExceptionHandlers(ApplicationContext context) {
            return new ExceptionHandlers(context);
        }

        @Bean
        RefusalAdvice sluiceRefusalAdvice(ExceptionHandlers handlers, ReactiveRefusals refusals,
                @Qualifier("requestMappingHandlerAdapter") ObjectProvider<RequestMappingHandlerAdapter> standard,
                ObjectProvider<HandlerResultHandler> writers) {
            return new RefusalAdvice(handlers, refusals, standard, writers);
        }

        @Bean
        ReactiveHandlerAdapter sluiceHandlerAdapter(
                @Qualifier("requestMappingHandlerAdapter") RequestMappingHandlerAdapter standard,
                ExceptionHandlers handlers, RefusalAdvice advice, ApplicationContext context) throws Exception {
            return new ReactiveHandlerAdapter(standard, handlers, advice, context);
        }
    }
}
