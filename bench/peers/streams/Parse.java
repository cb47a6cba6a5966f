import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;

/**
 * Turns one source partition into binary purchases. The key is the ID's 16 bytes. The value is the
 * time, fingerprint and cents, the country's length and text, and the ID's text unless it is a UUID.
 */
final class Parse extends ContextualProcessor<byte[], byte[], byte[], Object> {
    static final String OUT = "to by-id";
    private static final byte[] NONE = {};

    private final PurchaseParser parser = new PurchaseParser();
    private long latest = Long.MIN_VALUE;
    private long announced = Long.MIN_VALUE;
    private long timestamp;

    @Override
    public void init(ProcessorContext<byte[], Object> context) {
        super.init(context);
        context.schedule(Duration.ofMillis(500), PunctuationType.WALL_CLOCK_TIME, now -> {
            if (latest > announced) {
                announced = latest;
                context.forward(new Record<>(null, Watermarks.encode(context, latest - Rules.WATERMARK_LAG), timestamp), OUT);
            }
        });
    }

    @Override
    public void process(Record<byte[], byte[]> record) {
        PurchaseParser p = parser;
        String rejection = p.parse(record.value());
        if (rejection != null) {
            context().forward(record.withValue(rejection), "invalid");
            return;
        }
        latest = Math.max(latest, p.time);
        timestamp = record.timestamp();
        byte[] country = p.country.getBytes(StandardCharsets.UTF_8);
        byte[] id = p.id == null ? NONE : p.id.getBytes(StandardCharsets.UTF_8);
        byte[] key = ByteBuffer.allocate(16).putLong(p.key[0]).putLong(p.key[1]).array();
        byte[] value = ByteBuffer.allocate(26 + country.length + id.length)
                .putLong(p.time).putLong(p.fingerprint).putLong(p.cents).putShort((short) country.length).put(country).put(id).array();
        context().forward(new Record<>(key, value, timestamp), OUT);
    }
}
