import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.io.Serializable;
import java.nio.charset.StandardCharsets;
import java.time.DateTimeException;

/** Reads one purchase after another into its own fields. It reads the flat shape and the nested one. */
final class PurchaseParser implements Serializable {
    private static final long MISSING = Long.MIN_VALUE;

    /** The ID's own 128 bits if it is a UUID, or else a 128-bit hash of it. */
    final long[] key = new long[2];
    /** Null for a UUID. */
    String id;
    String country;
    long time;
    long cents;
    long fingerprint;

    private boolean keyed;
    private long received;
    private long user;
    private long place;

    /** Returns null for a valid purchase, and otherwise the row for the invalid output. */
    String parse(byte[] line) {
        keyed = false;
        country = null;
        time = cents = received = MISSING;
        user = 0;
        try (JsonParser p = Json.object(line)) {
            fields(p);
            Json.require(p.nextToken() == null, "text after the object");
            Json.require(keyed && country != null && time != MISSING && received != MISSING && cents != MISSING, "missing field");
            Json.require(time - received <= Rules.MAX_AHEAD, "event_time is in the future");
            fingerprint = mix(mix(mix(mix(time) ^ cents) ^ user) ^ place);
            return null;
        } catch (IOException | DateTimeException | ArithmeticException e) {
            return "{\"error\":" + Json.quote(String.valueOf(e.getMessage()))
                    + ",\"record\":" + Json.quote(new String(line, StandardCharsets.UTF_8)) + "}";
        }
    }

    private void fields(JsonParser p) throws IOException {
        for (String field; (field = p.nextFieldName()) != null; ) {
            p.nextToken();
            switch (field) {
                case "event_id" -> identify(p);
                case "event_time" -> time = Json.millis(p);
                case "received_at" -> received = Json.millis(p);
                case "amount" -> cents = Json.cents(p);
                case "user_id" -> user = Json.hash(p);
                case "country" -> {
                    place = Json.hash(p);
                    country = p.getText();
                }
                case "order", "context", "geo" -> {
                    Json.require(p.isExpectedStartObjectToken(), "not an object");
                    fields(p);
                }
                default -> p.skipChildren();
            }
        }
    }

    private void identify(JsonParser p) throws IOException {
        keyed = true;
        id = Json.uuid(p, key) ? null : Json.string(p);
        if (id != null) {
            long a = 0xcbf29ce484222325L, b = id.length();
            for (int i = 0; i < id.length(); i++) {
                a = (a ^ id.charAt(i)) * 0x100000001b3L;
                b = Long.rotateLeft(b + id.charAt(i), 23) * 0x9e3779b97f4a7c15L;
            }
            key[0] = mix(a);
            key[1] = mix(b);
        }
    }

    /** The SplitMix64 finalizer. */
    private static long mix(long h) {
        h = (h ^ h >>> 30) * 0xbf58476d1ce4e5b9L;
        h = (h ^ h >>> 27) * 0x94d049bb133111ebL;
        return h ^ h >>> 31;
    }
}
