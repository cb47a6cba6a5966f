package dedup

import (
	"math"
	"sort"
)

const (
	// maxFiles is the number of files at which any merge is worth its cost.
	maxFiles = 32
	// A merged file covers at most one part in expiryParts of the retention, or of the entries, so that little
	// of the disk waits for the rest of its file to expire.
	expiryParts = 10
	// maxMergeEntries keeps a file under 2 GB, which bounds the time of a merge and of its upload.
	maxMergeEntries = 1 << 26
	// maxForgottenShare is how many forgotten entries may stay on disk for each live one.
	maxForgottenShare = 0.15
)

// plan returns the neighbouring files to merge next, or nil. It needs no history, so a restart changes nothing.
func plan(files []*file, forgotten int64, tableEntries int) []*file {
	if stale := staleFile(files, forgotten, tableEntries); stale != nil {
		return stale
	}
	return bestRun(files, forgotten)
}

// forgottenEntries estimates from the sampled times how many of the file's entries are forgotten.
func (f *file) forgottenEntries(forgotten int64) int {
	return f.count * sort.Search(len(f.times), func(i int) bool { return f.times[i] > forgotten }) / len(f.times)
}

// bulk returns the times between which most of the file's entries lie, whatever a few wrong clocks say.
// They are floats because their differences may not fit an int64.
func (f *file) bulk() (from, to float64) {
	outliers := len(f.times) / 16
	return float64(f.times[outliers]), float64(f.times[len(f.times)-1-outliers])
}

// staleFile picks a file to rewrite alone when whole-file expiry has fallen behind: a few entries from the
// future keep their files alive, or a burst has made one file large. The file is at least half forgotten, so all
// such rewrites of an entry together cost no more than one write. Waste smaller than a flush is left alone.
func staleFile(files []*file, forgotten int64, tableEntries int) []*file {
	var best []*file
	var live, waste, most int
	for i, f := range files {
		n := f.forgottenEntries(forgotten)
		live, waste = live+f.count-n, waste+n
		if n > most && 2*n >= f.count {
			best, most = files[i:i+1], n
		}
	}
	if float64(waste-tableEntries) <= maxForgottenShare*float64(live) {
		return nil
	}
	return best
}

// bestRun picks the run with the most growth: its entries over those of its largest file. An entry's file grows
// at least that much with each rewrite, so high growth means few rewrites. The growth that makes a merge due
// falls as files accumulate: a short backfill merges nothing, and at maxFiles any two small neighbours will do.
func bestRun(files []*file, forgotten int64) []*file {
	if len(files) < 2 {
		return nil
	}
	all := 0
	for _, f := range files {
		all += f.count
	}
	// The set is not told the retention, but the newest entries have all of it before them.
	newest, _ := files[len(files)-1].bulk()
	maxSpan := (newest - float64(forgotten)) / expiryParts

	var best []*file
	bestGrowth := float64(maxFiles - len(files))
	for i := range files {
		entries, largest, from, to := 0, 0, math.Inf(1), math.Inf(-1)
		for n, f := range files[i:min(len(files), i+maxFiles)] {
			first, last := f.bulk()
			entries, largest, from, to = entries+f.count, max(largest, f.count), min(from, first), max(to, last)
			if entries > maxMergeEntries || to-from > maxSpan && entries > all/expiryParts {
				break
			}
			if growth := float64(entries) / float64(largest); n > 0 && growth > bestGrowth {
				best, bestGrowth = files[i:i+n+1], growth
			}
		}
	}
	return best
}
