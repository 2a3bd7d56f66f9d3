package main

import (
	"bufio"
	"fmt"
	"iter"
	"os"

	"github.com/spf13/cobra"
)

// rowsAtOnce is how many rows of a listing are held, and lined up with each other.
const rowsAtOnce = 1000

// listing prints a sequence of any length in bounded memory: as a table, or with --json as one array.
type listing[Item any] struct {
	headings []any
	cells    func(Item) []any
	// none is printed in place of a table without rows.
	none string
}

// print returns how many there were. After an error the array stays open, so that it cannot pass for the whole.
func (l listing[Item]) print(cmd *cobra.Command, items iter.Seq2[Item, error]) (int64, error) {
	if wantsJSON(cmd) {
		return printArray(items)
	}
	t, count := newTable(l.headings...), int64(0)
	var failure error
	for item, err := range items {
		if failure = err; err != nil {
			break
		}
		t.row(l.cells(item)...)
		if count++; count%rowsAtOnce == 0 {
			if _, err := fmt.Print(t); err != nil {
				return count, err
			}
			t = &table{}
		}
	}
	switch {
	case count == 0 && failure == nil:
		return 0, report(cmd, nil, l.none)
	case count > 0:
		if _, err := fmt.Print(t); err != nil {
			return count, err
		}
	}
	return count, failure
}

func printArray[Item any](items iter.Seq2[Item, error]) (count int64, _ error) {
	out, before, end := bufio.NewWriter(os.Stdout), "[\n  ", "[]\n"
	for item, err := range items {
		if err != nil {
			return count, err
		}
		text, err := indentedJSON(item, "  ")
		if err != nil {
			return count, err
		}
		if _, err := out.WriteString(before + text); err != nil {
			return count, err
		}
		count, before, end = count+1, ",\n  ", "\n]\n"
	}
	fmt.Fprint(out, end)
	return count, out.Flush()
}
