package io.github.sluicemq.spring.quota;

import static java.nio.charset.StandardCharsets.US_ASCII;

import io.github.sluicemq.guard.RefusedException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.io.OutputStream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.web.servlet.HandlerExceptionResolver;
import org.springframework.web.servlet.ModelAndView;

/** Answers a refusal in MVC. Having no order, it comes after the service's own exception handlers. */
final class ServletRefusals implements HandlerExceptionResolver {
    private static final Logger LOG = LoggerFactory.getLogger(ServletRefusals.class);

    @Override
    public ModelAndView resolveException(HttpServletRequest request, HttpServletResponse response, Object handler,
            Exception failure) {
        RefusedException refusal = FailureRules.refusalIn(failure).orElse(null);
        if (refusal == null || response.isCommitted()) {
            return null;
        }
        response.resetBuffer();
        response.setStatus(refusal.httpStatus());
        Exchange.current().refused(refusal);
        WebExchange.writeRefusalHeaders(refusal, response::setHeader);
        byte[] body = refusal.toJson().getBytes(US_ASCII);
        try {
            OutputStream out = response.getOutputStream();
            response.setContentLength(body.length); // the handler may have set that of its own body
            out.write(body);
        } catch (IOException | IllegalStateException e) {
            LOG.debug("A refusal has no body, as its client has left or its handler has taken the writer", e);
        }
        return new ModelAndView();
    }
}
