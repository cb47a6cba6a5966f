import java.util.UUID;

/** The limits of the revenue jobs, in milliseconds, and the rows that they write. */
final class Rules {
    static final long HOUR = 3_600_000;
    static final long LATENESS = 24 * HOUR;
    static final long MAX_AHEAD = HOUR;
    static final long WATERMARK_LAG = 60_000;

    private Rules() {}

    static long windowStart(long time) {
        return Math.floorDiv(time, HOUR) * HOUR;
    }

    /** Returns the watermark at which a window ends. */
    static long onTime(long windowStart) {
        return windowStart + HOUR - 1;
    }

    /** The ID is null if it is the UUID with these bits. */
    static String eventFields(String id, long high, long low, long time, long cents, String country) {
        return "\"event_id\":" + Json.quote(id != null ? id : new UUID(high, low).toString()) + ",\"event_time\":" + Json.time(time)
                + ",\"amount\":" + Json.money(cents) + ",\"dimensions\":{\"country\":" + Json.quote(country) + "}";
    }

    static String conflict(String eventFields, long firstTime) {
        return "{" + eventFields + ",\"first_event_time\":" + Json.time(firstTime) + "}";
    }

    static String result(long start, String country, long cents, long revision, String state) {
        return "{\"window_start\":" + Json.time(start) + ",\"dimensions\":{\"country\":" + Json.quote(country)
                + "},\"revenue\":" + Json.money(cents) + ",\"revision\":" + revision + ",\"result_state\":\"" + state + "\"}";
    }
}
