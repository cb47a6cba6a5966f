import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;

/** Adds up the partial sums, and writes a revision for each, one when the window ends and one when it closes. */
final class Windows extends ContextualProcessor<byte[], byte[], byte[], String> {
    static final String OPEN = "open";

    private final int senders;
    /** The cents and revision of each open window. */
    private KeyValueStore<byte[], byte[]> open;
    private Watermarks watermarks;

    Windows(int senders) {
        this.senders = senders;
    }

    static byte[] key(long start, String country) {
        byte[] text = country.getBytes(StandardCharsets.UTF_8);
        return ByteBuffer.allocate(8 + text.length).putLong(start).put(text).array();
    }

    @Override
    public void init(ProcessorContext<byte[], String> context) {
        super.init(context);
        open = context.getStateStore(OPEN);
        watermarks = new Watermarks(open, senders);
    }

    @Override
    public void process(Record<byte[], byte[]> record) {
        long before = watermarks.least;
        if (record.key() != null) {
            String state = end(record.key()) <= before ? "CORRECTION" : "EARLY";
            revise(record.key(), ByteBuffer.wrap(record.value()).getLong(), state, record.timestamp());
        } else if (watermarks.advance(record.value()) && Rules.windowStart(before + 1) != Rules.windowStart(watermarks.least + 1)) {
            for (byte[] key : keys()) {
                if (end(key) + Rules.LATENESS <= watermarks.least) {
                    revise(key, 0, "FINAL", record.timestamp());
                    open.put(key, null);
                } else if (before < end(key) && end(key) <= watermarks.least) {
                    revise(key, 0, "ON_TIME", record.timestamp());
                }
            }
        }
    }

    private List<byte[]> keys() {
        List<byte[]> keys = new ArrayList<>();
        try (var entries = open.all()) {
            entries.forEachRemaining((KeyValue<byte[], byte[]> entry) -> keys.add(entry.key));
        }
        keys.removeIf(key -> Arrays.equals(key, Watermarks.KEY));
        return keys;
    }

    private static long end(byte[] key) {
        return Rules.onTime(ByteBuffer.wrap(key).getLong());
    }

    private void revise(byte[] key, long add, String state, long timestamp) {
        byte[] stored = open.get(key);
        ByteBuffer old = ByteBuffer.wrap(stored == null ? new byte[16] : stored);
        long cents = Math.addExact(old.getLong(), add), revision = old.getLong() + 1;
        open.put(key, ByteBuffer.allocate(16).putLong(cents).putLong(revision).array());
        String country = new String(key, 8, key.length - 8, StandardCharsets.UTF_8);
        context().forward(new Record<>(key, Rules.result(ByteBuffer.wrap(key).getLong(), country, cents, revision, state), timestamp));
    }
}
