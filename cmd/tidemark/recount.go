package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/connect"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/filerun"
	"tidemark.dev/tidemark/runtime/recount"
	"tidemark.dev/tidemark/runtime/secret"
)

// subjectFlags say what is to be recounted or explained.
type subjectFlags struct {
	path, dir, secrets string
	memoryMiB          int64
}

func (f *subjectFlags) declare(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVarP(&f.path, "file", "f", "", "the manifest")
	flags.StringVarP(&f.dir, "output", "o", "", "the directory of a finished tidemark run; without it, the manifest's own Kafka, sinks and store are used")
	flags.StringVar(&f.secrets, "secrets-dir", string(secret.Mounted), "without --output, where each Secret is a directory of files")
	flags.Int64Var(&f.memoryMiB, "memory-mib", 0, "the memory for records, beyond which they go to disk (default spec.recount.memoryMiB)")
	require(command, "file")
}

// with runs work on the subject.
func (f *subjectFlags) with(ctx context.Context, files []string, work func(recount.Subject) error) error {
	if (len(files) == 0) != (f.dir == "") {
		return errors.New("give --output and the files that the run read, or neither")
	} else if f.memoryMiB != 0 && (f.memoryMiB < 16 || f.memoryMiB > 65536) {
		return errors.New("--memory-mib must be from 16 to 65536")
	}
	load := manifest.LoadForFiles
	if f.dir == "" {
		load = manifest.Load
	}
	config, err := loadConfig(f.path, load)
	if err != nil {
		return err
	}
	config.Revenue.Recount.MemoryMiB = cmp.Or(f.memoryMiB, config.Revenue.Recount.MemoryMiB)
	limitMemory(config.Revenue.Recount)
	if f.dir == "" {
		return withPipeline(ctx, config, secret.Dir(f.secrets), work)
	}
	keepRawInvalid(config)
	job := filerun.Job{Config: config, Files: files, Dir: f.dir, Now: time.Now(), Progress: new(filerun.Progress)}
	subject, closer, err := recount.OfFiles(ctx, job)
	if err != nil {
		return err
	}
	defer showProgress(os.Stderr, job.Progress)()
	return errors.Join(work(subject), closer.Close())
}

func withPipeline(ctx context.Context, config *control.Config, secrets secret.Dir, work func(recount.Subject) error) error {
	site, err := connect.Site(ctx, config, secrets)
	if err != nil {
		return err
	}
	defer site.Close()
	subject, err := recount.OfSite(ctx, site, *config)
	if err != nil {
		return err
	}
	return work(subject)
}

// limitMemory has the collector run before garbage takes the process far past the setting.
func limitMemory(policy v1alpha1.RecountPolicy) {
	debug.SetMemoryLimit((policy.MemoryMiB + recount.OverheadMiB) << 20)
}

func timeFlag(command *cobra.Command, to *time.Time, name, usage string) {
	command.Flags().TimeVar(to, name, time.Time{}, []string{time.RFC3339, time.DateOnly}, usage+", as a date in UTC or an RFC 3339 `time`")
}

func recountCommand() *cobra.Command {
	var subject subjectFlags
	var replace []string
	request := recount.Request{Name: "cli"}
	command := &cobra.Command{
		Use:   "recount -f SPEC [--approve] [--output DIR FILE...]",
		Short: "Recount FINAL windows from the raw records, and correct them",
		Long: "Recount FINAL windows from the raw records, and correct them.\n\nIt prints how the files differ from the results in DIR, and appends to results.jsonl the\n" +
			"corrections that are within spec.recount.tolerance or approved. Running it again changes nothing.",
		Example: "  tidemark recount -f revenue.yaml --output out purchases-*.jsonl\n  tidemark recount -f revenue.yaml --output out --approve purchases-*.jsonl",
		RunE: func(command *cobra.Command, files []string) error {
			for _, pair := range replace {
				i := strings.LastIndexByte(pair, '=')
				if i < 1 {
					return fmt.Errorf("--replace %q is not ID=AMOUNT", pair)
				}
				request.Replace = append(request.Replace, v1alpha1.Replacement{EventID: pair[:i], Amount: pair[i+1:]})
			}
			var outcome *recount.Outcome
			err := subject.with(command.Context(), files, func(s recount.Subject) (err error) {
				outcome, err = recount.Run(command.Context(), s, request)
				return err
			})
			if err != nil {
				return err
			}
			if err := printOutcome(command.OutOrStdout(), outcome); err != nil || request.Approve == "" || outcome.Summary.Digest == "" {
				return err
			}
			return errors.New("the digest in --approve is not that of this difference")
		},
	}
	subject.declare(command)
	flags := command.Flags()
	flags.StringVar(&request.Approve, "approve", "", "publish corrections beyond the tolerance too: any, or with --approve=DIGEST exactly those")
	flags.Lookup("approve").NoOptDefVal = recount.ApproveAny
	flags.StringArrayVar(&request.Exclude, "exclude", nil, "an event `ID` that must not count; may be repeated")
	flags.StringArrayVar(&replace, "replace", nil, "`ID=AMOUNT`, the right amount of an event; may be repeated")
	timeFlag(command, &request.From, "from", "leave out the windows that start earlier")
	timeFlag(command, &request.To, "to", "leave out the windows that start then or later")
	return command
}

func printOutcome(out io.Writer, outcome *recount.Outcome) error {
	const shown = 20
	s, text := outcome.Summary, new(strings.Builder)
	fmt.Fprintf(text, "Recounted %d records into %d rows, with a revenue of %s.\n", s.Records, s.Rows, s.Revenue)
	if len(outcome.Differences) == 0 {
		text.WriteString("No row differs from the stream's.\n")
	} else {
		text.WriteString("\nWINDOW\tDIMENSIONS\tSTREAM\tRECOUNT\tDIFFERENCE\tCAUSE\tSTATUS\n")
		for _, row := range outcome.Differences[:min(shown, len(outcome.Differences))] {
			var causes []string
			for cause, change := range row.Causes {
				if change != (recount.Sum{}) {
					causes = append(causes, fmt.Sprintf("%s %+d", recount.Cause(cause), change.Count))
				}
			}
			fmt.Fprintf(text, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", engine.Time(row.Start).Format(time.RFC3339Nano), row.Dimensions,
				row.Stream.Amount, row.Recount.Amount, row.Difference().Amount, strings.Join(causes, ", "), row.Status())
		}
		if more := len(outcome.Differences) - shown; more > 0 {
			fmt.Fprintf(text, "and %d more rows\n", more)
		}
		fmt.Fprintf(text, "\nRecount less stream:\t%s\t%+d events\n", s.Difference.Amount, s.Difference.Events)
		for _, caused := range s.Causes {
			fmt.Fprintf(text, "  %s\t%s\t%+d events\n", caused.Cause, caused.Amount, caused.Events)
		}
	}
	fmt.Fprintf(text, "\nDifferences: %s\nEvents, with %d disputed IDs: %s\n", s.Report, s.DisputedIDs, s.EventsReport)
	fmt.Fprintf(text, "Published %d corrections.\n", outcome.Published)
	if s.Digest != "" {
		fmt.Fprintf(text, "%d wait for approval. To publish exactly these, add --approve=%s\n", s.Waiting, s.Digest)
	}
	return printTable(out, text.String())
}
