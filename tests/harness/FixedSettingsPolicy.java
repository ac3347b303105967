import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.AlterConfigPolicy;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses the segment age and the compaction lags, and any setting of `locked.items`. */
public class FixedSettingsPolicy implements CreateTopicPolicy, AlterConfigPolicy {
    private static final String FIXED = "segment.ms|.*compaction.lag.ms";

    public void validate(CreateTopicPolicy.RequestMetadata request) {
        refuse(request.configs(), FIXED);
    }

    public void validate(AlterConfigPolicy.RequestMetadata request) {
        refuse(request.configs(), request.resource().name().equals("locked.items") ? ".*" : FIXED);
    }

    private static void refuse(Map<String, String> configs, String pattern) {
        for (String key : configs.keySet()) {
            if (key.matches(pattern)) {
                throw new PolicyViolationException("This service does not let you set " + key);
            }
        }
    }

    public void configure(Map<String, ?> configs) {}

    public void close() {}
}
