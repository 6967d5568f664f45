import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** The rules of a hosted service, for the topics whose names ask for them. */
public class TopicPolicy implements CreateTopicPolicy {
    public void validate(RequestMetadata request) {
        Map<String, String> config = request.configs();
        // Confluent Cloud's limit.
        long segment = Long.parseLong(config.getOrDefault("segment.bytes", "104857600"));
        if (request.topic().startsWith("hosted-") && segment < 52428800) {
            throw new PolicyViolationException("segment.bytes must be at least 52428800");
        }
        if (request.topic().startsWith("uncompacted-") && "compact".equals(config.get("cleanup.policy"))) {
            throw new PolicyViolationException("this plan has no compacted topics");
        }
    }

    public void configure(Map<String, ?> settings) {}

    public void close() {}
}
