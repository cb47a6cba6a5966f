import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;

/**
 * Judges each purchase, and sums those that count on the heap. The sums go out before each commit and
 * ahead of the watermark, so they need no state, and always find their window open.
 */
final class Dedup extends ContextualProcessor<byte[], byte[], byte[], Object> {
    static final String SEEN = "seen";
    static final String OUT = "to sums";

    private record Group(long start, String country) {}

    private final int sourcePartitions;
    private final Map<Group, long[]> sums = new HashMap<>();
    /** The time and fingerprint of each ID. */
    private KeyValueStore<byte[], byte[]> seen;
    private Watermarks watermarks;
    private long announced = Long.MIN_VALUE;

    Dedup(int sourcePartitions) {
        this.sourcePartitions = sourcePartitions;
    }

    @Override
    public void init(ProcessorContext<byte[], Object> context) {
        super.init(context);
        seen = context.getStateStore(SEEN);
        watermarks = new Watermarks(seen, sourcePartitions);
        BeforeCommit.register(context, this::flush);
        // A window store would expire IDs by itself, but a lookup without the time would search every segment.
        context.schedule(Duration.ofHours(1), PunctuationType.WALL_CLOCK_TIME, now -> expire());
    }

    @Override
    public void process(Record<byte[], byte[]> record) {
        byte[] key = record.key(), value = record.value();
        if (key == null) {
            watermarks.advance(value);
            return;
        }
        ByteBuffer in = ByteBuffer.wrap(value);
        long time = in.getLong(), fingerprint = in.getLong(), cents = in.getLong();
        int length = in.getShort(), idAt = in.position() + length;
        String country = new String(value, in.position(), length, StandardCharsets.UTF_8);

        byte[] original = seen.get(key);
        if (original == null) {
            seen.put(key, Arrays.copyOf(value, 16));
            if (!closed(time)) {
                sums.computeIfAbsent(new Group(Rules.windowStart(time), country), group -> new long[1])[0] += cents;
                return;
            }
        } else if (ByteBuffer.wrap(original).getLong(8) == fingerprint) {
            return;
        }
        String id = idAt == value.length ? null : new String(value, idAt, value.length - idAt, StandardCharsets.UTF_8);
        ByteBuffer bits = ByteBuffer.wrap(key);
        String fields = Rules.eventFields(id, bits.getLong(), bits.getLong(), time, cents, country);
        if (original == null) {
            context().forward(record.withValue("{" + fields + "}"), "too-late");
        } else {
            context().forward(record.withValue(Rules.conflict(fields, ByteBuffer.wrap(original).getLong())), "conflicts");
        }
    }

    private boolean closed(long time) {
        return Rules.onTime(Rules.windowStart(time)) + Rules.LATENESS <= watermarks.least;
    }

    private void flush() {
        long timestamp = context().currentSystemTimeMs();
        sums.forEach((group, cents) -> context().forward(
                new Record<>(Windows.key(group.start, group.country), ByteBuffer.allocate(8).putLong(cents[0]).array(), timestamp), OUT));
        sums.clear();
        if (watermarks.least > announced) {
            announced = watermarks.least;
            context().forward(new Record<>(null, Watermarks.encode(context(), announced), timestamp), OUT);
        }
    }

    private void expire() {
        try (var entries = seen.all()) {
            entries.forEachRemaining(entry -> {
                if (!Arrays.equals(entry.key, Watermarks.KEY) && closed(ByteBuffer.wrap(entry.value).getLong())) {
                    seen.put(entry.key, null);
                }
            });
        }
    }
}
