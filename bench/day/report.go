//go:build linux

package main

import (
	"fmt"
	"slices"
	"time"
)

// stretch is consecutive samples. The first only marks its start.
type stretch []sample

func (s stretch) last() sample { return s[len(s)-1] }

// cpu returns the nanoseconds for each record.
func (s stretch) cpu() float64 {
	return float64(s.last().cpu-s[0].cpu) / float64(s.last().records-s[0].records)
}

// perNewID returns how much a running count has grown for each new ID.
func (s stretch) perNewID(count func(sample) int64) float64 {
	return float64(count(s.last())-count(s[0])) / float64(s.last().ids-s[0].ids)
}

// level returns the mean and the greatest value of a figure.
func (s stretch) level(figure func(sample) int64) (mean, most float64) {
	for _, one := range s[1:] {
		mean, most = mean+float64(figure(one))/float64(len(s)-1), max(most, float64(figure(one)))
	}
	return mean, most
}

func (s stretch) checkpoints() string {
	var all []time.Duration
	for _, one := range s[1:] {
		all = append(all, one.checkpoints...)
	}
	if slices.Sort(all); len(all) == 0 {
		return "none"
	}
	return fmt.Sprintf("%d / %d / %d ms", all[len(all)/2].Milliseconds(), all[len(all)*99/100].Milliseconds(), all[len(all)-1].Milliseconds())
}

const progressHeader = `| Retentions | Records | CPU per record | Disk | Resident | Files | Descriptors | Checkpoint: median / 99% / longest |
|---|---|---|---|---|---|---|---|`

func (s stretch) progress(ids int64) string {
	at := s.last()
	return fmt.Sprintf("| %.2f | %.1f million | %.0f ns | %d MB | %d MB | %d | %d | %s |",
		float64(at.ids)/float64(ids), float64(at.records)/1e6, s.cpu(), at.disk/1e6, at.resident/1e6, at.files, at.descriptors, s.checkpoints())
}

// result is all that a run has measured.
type result struct {
	options
	samples          stretch
	cached, uncached time.Duration
	records, cents   int64
}

func (r result) String() string {
	empty, balance, ids := r.samples[:emptySteps+1], r.samples[balanceSteps:], float64(r.ids)
	disk, mostDisk := balance.level(func(s sample) int64 { return s.disk })
	resident, _ := balance.level(func(s sample) int64 { return s.resident })
	_, files := r.samples.level(func(s sample) int64 { return s.files })
	_, descriptors := r.samples.level(func(s sample) int64 { return s.descriptors })
	written, uploaded := balance.perNewID(func(s sample) int64 { return s.written }), balance.perNewID(func(s sample) int64 { return s.uploaded })
	store := "hard links"
	if r.upload {
		store, written = "copies", written-uploaded
	}
	text := fmt.Sprintf("| | IDs: %g million; shards: %d; checkpoints in a retention: %d; store: %s |\n|---|---|\n", ids/1e6, r.shards, r.checkpoints, store)
	for _, row := range [][2]string{
		{"CPU per record: empty, at balance", fmt.Sprintf("%.0f ns, %.0f ns (%.2f times)", empty.cpu(), balance.cpu(), balance.cpu()/empty.cpu())},
		{"Disk per live ID: mean, most", fmt.Sprintf("%.1f, %.1f bytes", disk/ids, mostDisk/ids)},
		{"Resident memory per live ID: mean, most", fmt.Sprintf("%.2f, %.2f bytes", resident/ids, float64(balance.last().peakResident)/ids)},
		{"Resident memory: empty, at balance", fmt.Sprintf("%d MB, %.0f MB", empty.last().resident/1e6, resident/1e6)},
		{"Most files, descriptors", fmt.Sprintf("%.0f, %.0f", files, descriptors)},
		{"Checkpoint: median / 99% / longest", balance.checkpoints()},
		{"Written per new ID: to the volume, to the store", fmt.Sprintf("%.0f, %.0f bytes (%.1f times the disk per ID)", written, uploaded, written*ids/disk)},
		{"Restart: files in the page cache, not in it", fmt.Sprintf("%.2f s, %.2f s", r.cached.Seconds(), r.uncached.Seconds())},
		{"Exact", fmt.Sprintf("%d records, %d.%02d of revenue", r.records, r.cents/100, r.cents%100)},
	} {
		text += fmt.Sprintf("| %s | %s |\n", row[0], row[1])
	}
	return text
}
