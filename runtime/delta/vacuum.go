package delta

import (
	"context"
	"strconv"
	"strings"
	"time"
)

const (
	retentionProperty = "delta.deletedFileRetentionDuration"
	defaultRetention  = 7 * 24 * time.Hour
)

var intervalUnits = map[string]time.Duration{
	"millisecond": time.Millisecond, "second": time.Second, "minute": time.Minute, "hour": time.Hour, "day": 24 * time.Hour, "week": 7 * 24 * time.Hour,
}

// Retention is how long a replaced file stays for the readers of earlier versions.
func (s *Snapshot) Retention() (time.Duration, error) {
	if s.metadata == nil || s.metadata.Configuration[retentionProperty] == "" {
		return defaultRetention, nil
	}
	text := s.metadata.Configuration[retentionProperty]
	if words := strings.Fields(strings.TrimPrefix(strings.ToLower(text), "interval")); len(words) == 2 {
		count, err := strconv.ParseInt(words[0], 10, 64)
		if unit := intervalUnits[strings.TrimSuffix(words[1], "s")]; err == nil && unit > 0 && count >= 0 {
			const longest = 200 * 365 * 24 * time.Hour
			return time.Duration(min(count, int64(longest/unit))) * unit, nil
		}
	}
	return 0, s.table.refuse("has %s = %q, which is not like \"interval 7 days\"", retentionProperty, text)
}

func (r *remove) expired(now time.Time, retention time.Duration) bool {
	return now.Sub(time.UnixMilli(r.DeletionTimestamp)) >= retention
}

// Vacuum deletes the files that were replaced longer ago than the retention. Of files that the log does not
// mention, it deletes those that the caller knows to be abandoned: any other may be about to be committed.
func (s *Snapshot) Vacuum(ctx context.Context, now time.Time, abandoned func(key string) bool) error {
	retention, err := s.Retention()
	if err != nil {
		return err
	}
	keys, err := s.table.Store.List(ctx, DateColumn+"=")
	if err != nil {
		return err
	}
	for _, key := range keys {
		tombstone := s.tombstones[key]
		if s.files[key] != nil || tombstone != nil && !tombstone.expired(now, retention) || tombstone == nil && !abandoned(key) {
			continue
		}
		if err := s.table.Store.Delete(ctx, key); err != nil {
			return err
		}
	}
	return nil
}
