import java.util.Properties;

/** The settings of both peers' Kafka clients: few, large requests. */
final class Clients {
    private Clients() {}

    static Properties consumer() {
        Properties p = new Properties();
        p.put("isolation.level", "read_committed");
        p.put("max.poll.records", "5000");
        p.put("fetch.min.bytes", "262144");
        p.put("fetch.max.wait.ms", "200");
        p.put("receive.buffer.bytes", "-1");
        return p;
    }

    /** Nothing is compressed: most of what the peers write is random bits. */
    static Properties producer() {
        Properties p = new Properties();
        p.put("batch.size", "262144");
        p.put("linger.ms", "200");
        p.put("send.buffer.bytes", "-1");
        p.put("transaction.timeout.ms", "600000");
        return p;
    }

    /** Names the topic of an output as Tidemark does. */
    static String topic(String sink, String output) {
        return output.equals("results") ? sink : sink + "." + output;
    }
}
