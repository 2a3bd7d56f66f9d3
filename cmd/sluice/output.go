package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sluicemq/sluice/limits"
)

func wantsJSON(cmd *cobra.Command) bool { return cmd.Flag("json").Value.String() == "true" }

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// report prints a command's result: the document with --json, and otherwise the text.
func report(cmd *cobra.Command, document any, text string) error {
	if wantsJSON(cmd) {
		var err error
		if text, err = indentedJSON(document, ""); err != nil {
			return err
		}
	}
	_, err := fmt.Println(printableLines(strings.TrimSuffix(text, "\n")))
	return err
}

// indentedJSON also escapes the characters that JSON allows and that could steer a terminal.
func indentedJSON(document any, prefix string) (string, error) {
	var plain, safe strings.Builder
	encoder := json.NewEncoder(&plain)
	encoder.SetIndent(prefix, "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(document); err != nil {
		return "", err
	}
	for _, r := range strings.TrimSuffix(plain.String(), "\n") {
		if r == '\n' || strconv.IsGraphic(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	return safe.String(), nil
}

// printable spells out, as Go would, whatever in text could steer a terminal, reorder what it
// shows or break a table's row.
func printable(text string) string {
	var safe strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if char := text[:size]; strconv.IsGraphic(r) && utf8.ValidString(char) {
			safe.WriteString(char)
		} else {
			safe.WriteString(strings.Trim(strconv.Quote(char), `"`))
		}
		text = text[size:]
	}
	return safe.String()
}

func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return strings.Join(lines, "\n")
}

// table lines cells up in columns. An empty cell shows as a dash, so rows split on spaces.
type table struct{ rows []string }

func newTable(headings ...any) *table {
	var t table
	t.row(headings...)
	return &t
}

func (t *table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		if texts[i] = printable(fmt.Sprint(cell)); texts[i] == "" {
			texts[i] = "-"
		}
	}
	t.rows = append(t.rows, strings.Join(texts, "\t"))
}

func (t *table) rowIfSet(name, text string) {
	if text != "" {
		t.row(name, text)
	}
}

func (t *table) String() string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range t.rows {
		fmt.Fprintln(columns, row)
	}
	_ = columns.Flush() // a Builder cannot fail
	return text.String()
}

func size(bytes int64) string { return limits.Size(bytes).Approx() }

func messages(count int64) string {
	return fmt.Sprint(count, " ", english.PluralWord(int(count), "message", ""))
}

// destructive gives cmd a --force flag, and has it ask the question unless that is given. The
// question's %q is the command's operand.
func destructive(question string, cmd *cobra.Command) *cobra.Command {
	force := cmd.Flags().BoolP("force", "f", false, "do not ask first")
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		if *force {
			return nil
		}
		return confirm(fmt.Sprintf(question, args[0]))
	}
	return cmd
}

// confirm returns nil if the answer on standard input is yes.
func confirm(question string) error {
	fmt.Fprint(os.Stderr, question, " [y/N] ")
	answers := bufio.NewScanner(os.Stdin)
	if !answers.Scan() || !isTerminal(os.Stdin) {
		fmt.Fprintln(os.Stderr)
	}
	if answer := strings.ToLower(strings.TrimSpace(answers.Text())); answer != "y" && answer != "yes" {
		return errors.New("nothing was changed; answer y, or pass --force")
	}
	return nil
}
