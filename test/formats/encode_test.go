package formats

import (
	"bytes"
	"fmt"
	"time"

	"tidemark.dev/tidemark/test/workload"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// purchases have retries, conflicts, late events and bad clocks. Only JSON can hold a torn record, so none is.
func purchases(count int) (all []Purchase) {
	must(workload.Generate(workload.Options{Records: count, Seed: 3, Partitions: 1, Span: 4 * time.Hour}, func(r workload.Record) error {
		if p, whole := ReadPurchase(r.Line); whole {
			all = append(all, p)
		}
		return nil
	}))
	return all
}

type fileFormat struct {
	name  string
	write FileFormat
}

func (f fileFormat) encode(all []Purchase) []byte {
	var file bytes.Buffer
	must(0, f.write(&file, all))
	return file.Bytes()
}

var spreadsheet = joined("\ufeffSales;;\r\n\r\nEvent ID;Event Time;User ID;Amount;Country;Note;Received At\r\n", "\r\n", "\r\n;;;;;;\r\n", func(p Purchase) []byte {
	const stamp = "2006-01-02 15:04:05.000Z"
	return fmt.Appendf(nil, "%s;%s;%s;%d,%02d;%q;\"two;\nlines\";%s", p.ID, p.At.Format(stamp), p.User, p.Cents/100, p.Cents%100, p.Country, p.Received.Format(stamp))
})

var fileFormats = []fileFormat{
	{"JSONLines", JSONLines}, {"JSONArray", JSONArray}, {"CSV", CSV}, {"TSV", delimited("\t")}, {"SpreadsheetCSV", spreadsheet},
	{"Parquet", Parquet}, {"Gzip", Gzip}, {"Zstd", Zstd},
}
