package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
)

// output is the value of the flag -o.
type output struct {
	format  string
	formats []string
}

// outputFlag declares -o with the formats text and json, and any others.
func outputFlag(command *cobra.Command, others ...string) *output {
	o := &output{"text", append([]string{"text", "json"}, others...)}
	command.Flags().VarP(o, "output", "o", "one of "+strings.Join(o.formats, ", "))
	cobra.CheckErr(command.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(o.formats, cobra.ShellCompDirectiveNoFileComp)))
	return o
}

func (o *output) String() string { return o.format }
func (o *output) Type() string   { return "format" }

func (o *output) Set(format string) error {
	if !slices.Contains(o.formats, format) {
		return fmt.Errorf("must be one of %s", strings.Join(o.formats, ", "))
	}
	o.format = format
	return nil
}

// print writes the text or, in any other format, the value as JSON.
func (o *output) print(command *cobra.Command, value any, text string) error {
	if o.format == "text" {
		_, err := io.WriteString(command.OutOrStdout(), text)
		return err
	}
	encoder := json.NewEncoder(command.OutOrStdout())
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// printTable aligns the columns that tabs separate.
func printTable(out io.Writer, text string) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, err := io.WriteString(table, text)
	return errors.Join(err, table.Flush())
}
