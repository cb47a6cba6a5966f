import java.util.Map;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.internals.InternalProcessorContext;
import org.apache.kafka.streams.processor.internals.ProcessorRecordContext;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.internals.CacheFlushListener;
import org.apache.kafka.streams.state.internals.CachedStateStore;
import org.apache.kafka.streams.state.internals.InMemoryKeyValueStore;
import org.apache.kafka.streams.state.internals.WrappedStateStore;

/**
 * Lets a processor forward records just before each commit, in the same transaction. Streams offers
 * that moment to its caches alone, so this is an empty store that poses as one. Summing in a real
 * cached store would cost a serialized read and write for each event.
 */
final class BeforeCommit extends InMemoryKeyValueStore implements CachedStateStore<byte[], byte[]> {
    private static final String NAME = "before-commit";

    private Runnable action = () -> {};

    private BeforeCommit() {
        super(NAME);
    }

    /** Must be called from the processor's init. */
    @SuppressWarnings({"rawtypes", "unchecked"})
    static void register(ProcessorContext<?, ?> processor, Runnable forward) {
        InternalProcessorContext context = (InternalProcessorContext) processor;
        var node = context.currentNode();
        // The processor's own view of the store is a wrapper.
        BeforeCommit store = (BeforeCommit) ((WrappedStateStore) processor.getStateStore(NAME)).wrapped();
        store.action = () -> {
            var outerNode = context.currentNode();
            var outerRecord = context.recordContext();
            context.setCurrentNode(node);
            context.setRecordContext(new ProcessorRecordContext(context.currentSystemTimeMs(), -1, -1, null, new RecordHeaders()));
            forward.run();
            context.setCurrentNode(outerNode);
            context.setRecordContext(outerRecord);
        };
    }

    @Override
    public void flushCache() {
        action.run();
    }

    @Override
    public void clearCache() {}

    @Override
    public boolean setFlushListener(CacheFlushListener<byte[], byte[]> listener, boolean sendOldValues) {
        return false;
    }

    static final class Builder implements StoreBuilder<BeforeCommit> {
        @Override
        public BeforeCommit build() {
            return new BeforeCommit();
        }

        @Override
        public String name() {
            return NAME;
        }

        @Override
        public boolean loggingEnabled() {
            return false;
        }

        @Override
        public Map<String, String> logConfig() {
            return Map.of();
        }

        @Override
        public Builder withCachingEnabled() {
            return this;
        }

        @Override
        public Builder withCachingDisabled() {
            return this;
        }

        @Override
        public Builder withLoggingEnabled(Map<String, String> config) {
            return this;
        }

        @Override
        public Builder withLoggingDisabled() {
            return this;
        }
    }
}
