import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.StreamPartitioner;
import org.apache.kafka.streams.state.RocksDBConfigSetter;
import org.apache.kafka.streams.state.Stores;
import org.rocksdb.BlockBasedTableConfig;
import org.rocksdb.Cache;
import org.rocksdb.CompactionStyle;
import org.rocksdb.CompressionType;
import org.rocksdb.LRUCache;
import org.rocksdb.Options;

/**
 * Hourly revenue per country on Kafka Streams. Arguments: DIR SOURCE_TOPIC BROKERS SINK_TOPIC.
 *
 * <p>Parse, repartition by ID, Dedup, repartition the partial sums, Windows. Stream time is the
 * latest time that a task has seen, so after a repartition one fast source partition would make the
 * events of the others too late. The job therefore sends watermarks of its own, as records without a key.
 */
public final class Revenue {
    public static void main(String[] args) throws Exception {
        String source = args[1], brokers = args[2], sink = args[3];
        String byId = sink + ".by-id", sums = sink + ".sums";
        int threads = Runtime.getRuntime().availableProcessors(), partitions;
        try (Admin admin = Admin.create(Map.of("bootstrap.servers", brokers))) {
            partitions = admin.describeTopics(List.of(source)).allTopicNames().get().get(source).partitions().size();
            admin.createTopics(List.of(
                    new NewTopic(byId, Optional.of(threads), Optional.empty()),
                    new NewTopic(sums, Optional.of(1), Optional.empty()))).all().get();
        }

        var bytes = Serdes.ByteArray();
        Topology topology = new Topology()
                .addSource("source", source)
                .addProcessor("parse", Parse::new, "source")
                .addSink(Parse.OUT, byId, new ById(threads), "parse")
                .addSource("from by-id", byId)
                .addProcessor("dedup", () -> new Dedup(partitions), "from by-id")
                // No record cache: an ID is written once, so a cache would save no write.
                .addStateStore(Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore(Dedup.SEEN), bytes, bytes), "dedup")
                .addStateStore(new BeforeCommit.Builder(), "dedup")
                .addSink(Dedup.OUT, sums, "dedup")
                .addSource("from sums", sums)
                .addProcessor("windows", () -> new Windows(threads), "from sums")
                .addStateStore(Stores.keyValueStoreBuilder(Stores.inMemoryKeyValueStore(Windows.OPEN), bytes, bytes).withCachingEnabled(), "windows");
        Map.of("invalid", "parse", "conflicts", "dedup", "too-late", "dedup", "results", "windows").forEach((output, parent) ->
                topology.addSink(output, Clients.topic(sink, output), new ByteArraySerializer(), new StringSerializer(), parent));

        Properties p = new Properties();
        p.put("application.id", sink);
        p.put("bootstrap.servers", brokers);
        p.put("state.dir", args[0]);
        p.put("processing.guarantee", StreamsConfig.EXACTLY_ONCE_V2);
        p.put("num.stream.threads", threads);
        // Each of the three stages waits for the commit of the one before, so 10 s would add half a minute.
        p.put("commit.interval.ms", 1000);
        p.put("buffered.records.per.partition", 10_000);
        p.put("default.key.serde", Serdes.ByteArraySerde.class);
        p.put("default.value.serde", Serdes.ByteArraySerde.class);
        p.put("rocksdb.config.setter", PointLookups.class);
        Clients.consumer().forEach((key, value) -> p.put("main.consumer." + key, value));
        Clients.producer().forEach((key, value) -> p.put("producer." + key, value));
        System.getProperties().stringPropertyNames().stream().filter(key -> key.startsWith("streams."))
                .forEach(key -> p.put(key.substring("streams.".length()), System.getProperty(key)));

        KafkaStreams streams = new KafkaStreams(topology, p);
        streams.setUncaughtExceptionHandler(e -> {
            e.printStackTrace();
            Runtime.getRuntime().halt(1); // A restart would spoil a measurement unseen.
            return null;
        });
        streams.start();
    }

    /** Sends a watermark to every partition. A key is random bits already, so it needs no hashing. */
    private static final class ById implements StreamPartitioner<byte[], byte[]> {
        private final Optional<Set<Integer>> all;
        private final List<Optional<Set<Integer>>> each;

        ById(int partitions) {
            Collection<Integer> numbers = IntStream.range(0, partitions).boxed().toList();
            all = Optional.of(Set.copyOf(numbers));
            each = numbers.stream().map(n -> Optional.of(Set.of(n))).collect(Collectors.toList());
        }

        @Override
        public Optional<Set<Integer>> partitions(String topic, byte[] key, byte[] value, int count) {
            return key == null ? all : each.get(((key[14] & 0xff) << 8 | key[15] & 0xff) % each.size());
        }
    }

    /** As for Flink: small memtables with a Bloom filter, few compactions, and a cache that holds everything. */
    public static final class PointLookups implements RocksDBConfigSetter {
        private final Cache cache = new LRUCache(1L << 30);

        @Override
        public void setConfig(String store, Options options, Map<String, Object> configs) {
            // Streams has given this a Bloom filter.
            var table = (BlockBasedTableConfig) options.tableFormatConfig();
            options.setTableFormatConfig(table.setBlockCache(cache));
            options.setWriteBufferSize(16 << 20);
            options.setMaxWriteBufferNumber(4);
            options.setAllowConcurrentMemtableWrite(false);
            options.setMemtableWholeKeyFiltering(true);
            options.setMemtablePrefixBloomSizeRatio(0.02);
            options.setCompactionStyle(CompactionStyle.UNIVERSAL);
            options.setLevel0FileNumCompactionTrigger(8);
            options.setCompressionType(CompressionType.NO_COMPRESSION);
        }

        @Override
        public void close(String store, Options options) {
            cache.close();
        }
    }
}
