package table

import (
	"bufio"
	"cmp"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// openText detects the separator and the header of a CSV file.
func (f *file) openText() error {
	f.framed, f.scan = true, f.scanText
	var best struct {
		separator  byte
		run, width int
	}
	for _, f.separator = range []byte(",;\t|") {
		head, _ := f.head() // a wrong separator may trip over quotes
		if len(head) > 0 && strings.EqualFold(strings.Join(head[0].Cells, string(f.separator)), "sep="+string(f.separator)) {
			best.separator = f.separator
			break
		}
		// The true separator splits the header as well as the rows, so its run is the longest.
		run, width := longestRun(head), usualWidth(head)
		if 3*run >= len(head) && run > 0 && cmp.Or(cmp.Compare(run, best.run), cmp.Compare(width, best.width)) > 0 {
			best.separator, best.run, best.width = f.separator, run, width
		}
	}
	f.separator = cmp.Or(best.separator, map[string]byte{".tsv": '\t'}[extension(f.path)], ',')
	f.needsRewrite = false
	return f.findHeader()
}

// longestRun counts the most records in a row that have several cells.
func longestRun(records []Row) (longest int) {
	run := 0
	for _, record := range records {
		run++
		if len(record.Cells) < 2 {
			run = 0
		}
		longest = max(longest, run)
	}
	return longest
}

// decoded opens the file as UTF-8 text.
func (f *file) decoded() (io.Reader, io.Closer, error) {
	raw, err := os.Open(f.path)
	if err != nil {
		return nil, nil, f.unreadable(err)
	}
	var decoder transform.Transformer = transform.Nop
	if encoding, err := htmlindex.Get(f.reading.Encoding); err == nil && encoding != unicode.UTF8 {
		decoder, f.needsRewrite = encoding.NewDecoder(), true
	}
	buffered := bufio.NewReaderSize(raw, blockSize)
	if start, _ := buffered.Peek(2); !utf8.Valid(start) && string(start) != "\xef\xbb" {
		f.needsRewrite = true // DuckDB skips the byte order mark of UTF-8 alone
	}
	return transform.NewReader(buffered, unicode.BOMOverride(decoder)), raw, nil
}

// checkText refuses text that the file's encoding did not explain. The text starts on the given line.
func (f *file) checkText(text string, line int) error {
	declared := cmp.Or(f.reading.Encoding, "utf-8")
	replaces := !strings.EqualFold(strings.ReplaceAll(declared, "-", ""), "utf8") // as decoders do with bad bytes
	if utf8.ValidString(text) && (!replaces || !strings.ContainsRune(text, utf8.RuneError)) {
		return nil
	}
	line += lineEnds(text[:strings.IndexRune(text, utf8.RuneError)])
	// Any guess would garble some language's text with no sign, so the advice names no encoding.
	return f.ask(line, "is not "+declared+" text",
		Choice{"save the file as UTF-8, or find the encoding that it was saved in (docs/files.md lists them) and",
			"encoding", ""})
}

func lineEnds(text string) int {
	return strings.Count(text, "\n") + strings.Count(text, "\r") - strings.Count(text, "\r\n")
}
