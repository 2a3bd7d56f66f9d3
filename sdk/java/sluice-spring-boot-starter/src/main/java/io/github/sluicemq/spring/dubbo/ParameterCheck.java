package io.github.sluicemq.spring.dubbo;

import static java.util.Objects.requireNonNullElse;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.dubbo.common.extension.Activate;
import org.apache.dubbo.config.AbstractInterfaceConfig;
import org.apache.dubbo.config.AbstractMethodConfig;
import org.apache.dubbo.config.ConfigPostProcessor;
import org.apache.dubbo.config.MethodConfig;
import org.apache.dubbo.config.ReferenceConfig;
import org.apache.dubbo.config.ServiceConfig;

/** Stops a service or a reference whose parameters are misspelt, which would otherwise run with no limit. */
@Activate
@SuppressWarnings("rawtypes") // Dubbo's interface has them.
public final class ParameterCheck implements ConfigPostProcessor {
    @Override
    public void postProcessServiceConfig(ServiceConfig service) {
        check(service, service.getProvider());
    }

    @Override
    public void postProcessReferConfig(ReferenceConfig reference) {
        check(reference, reference.getConsumer());
    }

    private static void check(AbstractInterfaceConfig config, AbstractInterfaceConfig defaults) {
        Map<String, String> shared = with(with(Map.of(), defaults), config);
        boolean limited = check(config.getInterface(), shared);
        for (MethodConfig method : requireNonNullElse(config.getMethods(), List.<MethodConfig>of())) {
            Map<String, String> own = with(Map.of(), method);
            String place = config.getInterface() + "." + method.getName();
            if (check(place, with(shared, method))) {
                limited = true;
            } else if (hasSettings(own)) {
                throw noQuota(place);
            }
        }
        // A key or a cost may be a default for the services that do have a quota.
        if (!limited && hasSettings(with(Map.of(), config)) && !shared.equals(with(Map.of(), defaults))) {
            throw noQuota(config.getInterface());
        }
    }

    /** Returns whether the parameters name a quota. */
    private static boolean check(String place, Map<String, String> parameters) {
        try {
            for (String name : parameters.keySet()) {
                if (!CallQuota.PARAMETERS.contains(name)) {
                    throw new IllegalArgumentException(
                            "there is no parameter " + name + "; use one of " + CallQuota.PARAMETERS);
                }
            }
            if (!CallQuota.namesQuota(parameters.get(CallQuota.QUOTA))) {
                return false;
            }
            CallQuota.read(parameters::get);
            return true;
        } catch (IllegalArgumentException e) {
            throw new IllegalArgumentException(place + " cannot be limited: " + e.getMessage(), e);
        }
    }

    /** Whether there is a parameter that does nothing without a quota. */
    private static boolean hasSettings(Map<String, String> parameters) {
        return parameters.keySet().stream().anyMatch(name -> !name.equals(CallQuota.QUOTA));
    }

    private static IllegalArgumentException noQuota(String place) {
        return new IllegalArgumentException(place + " has parameters for Sluice and no quota; add " + CallQuota.QUOTA);
    }

    /** The inherited parameters, overridden by those of the config that are meant for Sluice. */
    private static Map<String, String> with(Map<String, String> inherited, AbstractMethodConfig config) {
        Map<String, String> parameters = new HashMap<>(inherited);
        if (config != null && config.getParameters() != null) {
            config.getParameters().forEach((name, value) -> {
                // Dubbo reads a dash in a name as a dot.
                if (name.startsWith("sluice")) {
                    parameters.put(name.replace('-', '.'), value);
                }
            });
        }
        return parameters;
    }
}
