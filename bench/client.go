package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// The clients do no more than write a request and read its reply, so that they add little to any server.

// reply is a response, unread, and how long it took to arrive.
type reply struct {
	text []byte
	took time.Duration
}

func toolCall(name, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, name, arguments)
}

// content reads a tool's structured content. An error or a declined answer ends the section.
func content[T any](r reply) T {
	var response struct {
		Result struct{ StructuredContent *T }
	}
	if json.Unmarshal(r.text, &response) != nil || response.Result.StructuredContent == nil || strings.Contains(string(r.text), `"answered":false`) {
		check(fmt.Errorf("no answer: %.600s", r.text))
	}
	return *response.Result.StructuredContent
}

type answer struct {
	Rows       [][]any
	Provenance struct{ SQL string }
}

func (r reply) answer() answer { return content[struct{ Answer answer }](r).Answer }

// agree ends the section unless two answers have the same rows, in any order.
func agree(what string, ours, theirs [][]any) {
	for _, rows := range [][][]any{ours, theirs} {
		slices.SortFunc(rows, func(a, b []any) int { return cmp.Compare(fmt.Sprint(a[0]), fmt.Sprint(b[0])) })
	}
	sameCell := func(a, b any) bool {
		x, isNumber := a.(float64)
		y, isNumberToo := b.(float64)
		return a == b || isNumber && isNumberToo && math.Abs(x-y) <= 1e-9*math.Abs(x)
	}
	if len(ours) == 0 || !slices.EqualFunc(ours, theirs, func(a, b []any) bool { return slices.EqualFunc(a, b, sameCell) }) {
		check(fmt.Errorf("the answers to %s differ:\n%v\n%v", what, ours, theirs))
	}
}

// stdio is an MCP server on its standard input and output.
type stdio struct {
	*process
	in  io.Writer
	out *bufio.Reader
}

func (b *bench) pipe(command *exec.Cmd) *stdio {
	in, out := must(command.StdinPipe()), must(command.StdoutPipe())
	return &stdio{b.launch(command), in, bufio.NewReaderSize(out, 1<<18)}
}

// connect starts a server and shakes hands with it.
func (b *bench) connect(command *exec.Cmd) *stdio {
	s := b.pipe(command)
	s.send(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`)
	must(fmt.Fprintln(s.in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`))
	return s
}

func (s *stdio) send(message string) reply {
	began := time.Now()
	_, failure := io.WriteString(s.in, message+"\n")
	text, err := s.out.ReadBytes('\n')
	took := time.Since(began)
	if err := cmp.Or(failure, err); err != nil {
		s.stop()
		check(s.failure(err))
	}
	return reply{text, took}
}

func (s *stdio) call(name, arguments string) reply { return s.send(toolCall(name, arguments)) }

func (s *stdio) listTools() {
	if r := s.send(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`); !strings.Contains(string(r.text), `"inputSchema"`) {
		s.stop()
		check(fmt.Errorf("no list of tools: %.600s", r.text))
	}
}

// site is a server on HTTP, at an address of this machine.
type site struct {
	*process
	address string
	client  http.Client
}

// listen starts the command that serves on the address it is given.
func (b *bench) listen(command func(address string) *exec.Cmd) *site {
	s := &site{address: freeAddress(), client: http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callers, DisableCompression: true}}}
	s.process = b.launch(command(s.address))
	s.await(s.address)
	return s
}

func (s *site) fetch(method, path, token, body string) (reply, error) {
	request, err := http.NewRequest(method, "http://"+s.address+path, strings.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	began := time.Now()
	response, err := s.client.Do(request)
	if err != nil {
		return reply{}, s.failure(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s: %s: %.600s", path, response.Status, text)
	}
	return reply{text, time.Since(began)}, err
}
