package main

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"math/big"
	"os"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"cairn/internal/metrics"
)

// printAnswer prints an answer as a table, as CSV or as JSON. A decline ends the command with its status.
func printAnswer(w io.Writer, a *metrics.Answer, format string) error {
	out := bufio.NewWriter(w)
	switch {
	case format == "json":
		if err := printJSON(out, a); err != nil {
			return err
		}
	case !a.Answered:
		fmt.Fprintln(os.Stderr, a.Reason)
	case format == "csv":
		printCSV(out, a)
		printNotes(os.Stderr, a)
	default:
		printTable(out, a)
		printNotes(out, a)
		fmt.Fprintln(out, faint(provenance(a.Provenance)))
	}
	if err := out.Flush(); err != nil || a.Answered {
		return err
	}
	return exitStatus(exitDeclined)
}

func printNotes(w io.Writer, a *metrics.Answer) {
	for _, note := range a.Notes {
		fmt.Fprintln(w, "Note:", note)
	}
}

func provenance(p metrics.Provenance) string {
	text := "role " + p.Role
	if rows, ok := p.Filters["row filter"]; ok {
		text += fmt.Sprintf(" (%s)", rows)
	}
	if p.DataAsOf != nil {
		text += ", data as of " + *p.DataAsOf
	}
	return text
}

// printCSV writes raw values. Text that a spreadsheet would run as a formula gets an apostrophe in front.
func printCSV(w io.Writer, a *metrics.Answer) {
	inert := func(text string) string {
		if strings.IndexAny(strings.TrimSpace(text), "=+-@") == 0 {
			return "'" + text
		}
		return text
	}
	out, record := csv.NewWriter(w), make([]string, len(a.Columns))
	for i, name := range a.Columns {
		record[i] = inert(name)
	}
	_ = out.Write(record) // the buffer beneath keeps any error for its Flush
	for _, row := range a.Rows {
		for i, value := range row {
			if text, isText := value.(string); isText {
				record[i] = inert(text)
			} else {
				record[i] = raw(value)
			}
		}
		_ = out.Write(record)
	}
	out.Flush()
}

func raw(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return fmt.Sprint(value)
}

func printTable(w io.Writer, a *metrics.Answer) {
	grid := [][]string{make([]string, len(a.Columns))}
	right := make([]bool, len(a.Columns))
	for i, name := range a.Columns {
		info := a.ColumnInfo[name]
		grid[0][i], right[i] = name, info.Role == "metric"
		if info.Currency != "" {
			grid[0][i] += " (" + info.Currency + ")"
		}
	}
	decimals := make([]int, len(a.Columns))
	for _, values := range a.Rows {
		for i, value := range values {
			exact, _ := value.(json.Number)
			if _, fraction, ok := strings.Cut(string(exact), "."); ok {
				decimals[i] = max(decimals[i], len(fraction), 2)
			}
		}
	}
	for r, values := range a.Rows {
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = readable(value, a.ColumnInfo[a.Columns[i]], decimals[i])
			if a.Margins != nil && a.Margins[r][i] != nil {
				row[i] += " ±" + readable(a.Margins[r][i], a.ColumnInfo[a.Columns[i]], 0)
			}
		}
		grid = append(grid, row)
	}
	printGrid(w, grid, right)
}

// readable writes a metric's number as its format asks or, when it is exact and has none, with its column's decimals.
func readable(value any, info metrics.ColumnInfo, decimals int) string {
	if value == nil {
		return "-"
	}
	text := raw(value)
	if _, isText := value.(string); isText || info.Role != "metric" {
		return text
	}
	number, ok := new(big.Rat).SetString(text)
	if !ok {
		return text
	}
	_, inexact := value.(float64)
	switch whole, _, _ := strings.Cut(strings.TrimPrefix(text, "-"), "."); {
	case strings.HasPrefix(info.Format, "percent") || strings.HasSuffix(info.Format, "%"):
		return thousands(number.Mul(number, big.NewRat(100, 1)).FloatString(2)) + "%"
	case info.Format == "integer":
		text = number.FloatString(0)
	case info.Format == "currency", info.Currency != "", inexact && whole != "0":
		text = number.FloatString(2)
	case inexact:
		text = strconv.FormatFloat(value.(float64), 'g', 4, 64)
	default:
		text = number.FloatString(decimals)
	}
	return thousands(text)
}

func thousands(number string) string {
	end := strings.IndexAny(number+".", ".e")
	for end -= 3; end > 0 && number[end-1] != '-'; end -= 3 {
		number = number[:end] + "," + number[end:]
	}
	return number
}

// printGrid aligns rows of cells under the first one. Right marks the columns that align right.
func printGrid(w io.Writer, grid [][]string, right []bool) {
	widths := make([]int, len(grid[0]))
	for _, row := range grid {
		for i, cell := range row {
			widths[i] = max(widths[i], cellWidth(cell))
		}
	}
	for r, row := range grid {
		cells := make([]string, len(row))
		for i, cell := range row {
			padding := strings.Repeat(" ", widths[i]-cellWidth(cell))
			cells[i] = cell + padding
			if i < len(right) && right[i] {
				cells[i] = padding + cell
			}
		}
		line := strings.TrimRight(strings.Join(cells, "  "), " ")
		if r == 0 {
			line = bold(line)
		}
		fmt.Fprintln(w, line)
	}
}

// cellWidth counts the columns that text takes on a terminal.
func cellWidth(text string) (columns int) {
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.In(r, unicode.Mn, unicode.Cf):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			columns += 2
		default:
			columns++
		}
	}
	return columns
}
