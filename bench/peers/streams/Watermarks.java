import java.nio.ByteBuffer;
import java.util.Arrays;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.state.KeyValueStore;

/** The least of the watermarks of a stage's senders. It is kept in the stage's store, so it never falls. */
final class Watermarks {
    /** Shorter than every other key. */
    static final byte[] KEY = {0};

    private final KeyValueStore<byte[], byte[]> store;
    private final long[] senders;
    long least;

    Watermarks(KeyValueStore<byte[], byte[]> store, int count) {
        this.store = store;
        byte[] stored = store.get(KEY);
        least = stored == null ? Long.MIN_VALUE : ByteBuffer.wrap(stored).getLong();
        senders = new long[count];
        Arrays.fill(senders, least);
    }

    static byte[] encode(ProcessorContext<?, ?> sender, long watermark) {
        return ByteBuffer.allocate(12).putInt(sender.taskId().partition()).putLong(watermark).array();
    }

    /** Takes what encode returned, and reports whether the least has risen. */
    boolean advance(byte[] message) {
        ByteBuffer in = ByteBuffer.wrap(message);
        int sender = in.getInt();
        senders[sender] = Math.max(senders[sender], in.getLong());
        long before = least;
        least = Arrays.stream(senders).min().orElseThrow();
        if (least > before) {
            store.put(KEY, ByteBuffer.allocate(8).putLong(least).array());
        }
        return least > before;
    }
}
