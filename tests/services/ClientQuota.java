import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.common.quota.ClientQuotaAlteration;
import org.apache.kafka.common.quota.ClientQuotaEntity;

/**
 * Sets quotas, which librdkafka cannot. The arguments: broker, client id, quotas with commas
 * between them, and rate. An empty client id stands for every client, and an empty rate for none.
 */
public class ClientQuota {
    public static void main(String[] args) throws Exception {
        String id = args[1].isEmpty() ? null : args[1];
        Double rate = args[3].isEmpty() ? null : Double.valueOf(args[3]);
        var client = new ClientQuotaEntity(Collections.singletonMap(ClientQuotaEntity.CLIENT_ID, id));
        var quotas = List.of(args[2].split(",")).stream()
            .map(name -> new ClientQuotaAlteration.Op(name, rate))
            .toList();
        try (var admin = Admin.create(Map.<String, Object>of("bootstrap.servers", args[0]))) {
            admin.alterClientQuotas(List.of(new ClientQuotaAlteration(client, quotas))).all().get();
        }
    }
}
