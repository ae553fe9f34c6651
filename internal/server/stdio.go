package server

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cairn/internal/access"
)

// maxUnanswered is the number of unanswered lines at which reading pauses.
const maxUnanswered = 128

// ServeStdio answers the lines of in as one principal, until ctx ends, or until in does and every
// request has its reply. A line that makes no sense gets an error, and the next is read.
func (s *Server) ServeStdio(ctx context.Context, p access.Principal, in io.Reader, out io.Writer) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	c := &stdio{
		Server: s, stop: stop, from: caller{principal: p}, in: bufio.NewReaderSize(in, maxMessageBytes), out: out,
		unanswered: make(chan struct{}, maxUnanswered), ended: make(chan struct{}), turn: make(chan struct{}), cancels: map[any]context.CancelFunc{},
	}
	go c.takeTurns(ctx)
	select {
	case <-c.ended:
	case <-ctx.Done():
	}
	for range maxUnanswered {
		c.unanswered <- struct{}{}
	}
	if err := context.Cause(ctx); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// stdio is one host's connection.
type stdio struct {
	*Server
	stop       context.CancelCauseFunc
	unanswered chan struct{}
	ended      chan struct{}
	// turn hands the reading to a goroutine that has answered its line.
	turn chan struct{}

	// Only the goroutine that is reading uses these.
	in   *bufio.Reader
	from caller

	writing sync.Mutex
	out     io.Writer

	mu      sync.Mutex
	cancels map[any]context.CancelFunc // by request id
}

// job works out the reply to a message. It returns nil when there is none.
type job func() []byte

func noReply() []byte { return nil }

// takeTurns stays for later lines, since a new goroutine would spend its time growing its stack.
func (c *stdio) takeTurns(ctx context.Context) {
	for {
		c.read(ctx)
		select {
		case <-c.turn:
		case <-ctx.Done():
			return
		}
	}
}

// read takes one line, leaves the next to another goroutine, and answers.
// That way round, no reply waits for a sleeping thread to wake. A new goroutine for each line makes a small
// cached call about 30% slower.
func (c *stdio) read(ctx context.Context) {
	line, err := c.in.ReadSlice('\n')
	tooLong := errors.Is(err, bufio.ErrBufferFull)
	for errors.Is(err, bufio.ErrBufferFull) {
		_, err = c.in.ReadSlice('\n')
	}
	select {
	case c.unanswered <- struct{}{}:
		defer func() { <-c.unanswered }()
	case <-ctx.Done():
		return
	}
	var work job
	if tooLong {
		work = refuse(jsonrpc.CodeInvalidRequest, tooLargeMessage)
	} else {
		work = c.acceptLine(ctx, bytes.Clone(bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))))
	}
	switch {
	case err == nil:
		select {
		case c.turn <- struct{}{}:
		default:
			go c.takeTurns(ctx)
		}
	case errors.Is(err, io.EOF):
		close(c.ended)
	default:
		c.stop(err)
	}
	c.write(work())
}

func (c *stdio) write(message []byte) {
	if message == nil {
		return
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	if _, err := c.out.Write(append(message, '\n')); err != nil {
		c.stop(err)
	}
}

// acceptLine takes a message, or a batch of them.
func (c *stdio) acceptLine(ctx context.Context, line []byte) job {
	batch := splitBatch(line)
	switch {
	case len(line) == 0:
		return noReply
	case batch == nil:
		return c.accept(ctx, line)
	case len(batch) == 0 || len(batch) > maxBatchSize:
		return refuse(jsonrpc.CodeInvalidRequest, wrongBatchSize)
	}
	var jobs []job
	for _, message := range batch {
		jobs = append(jobs, c.accept(ctx, message))
	}
	return func() []byte {
		var replies [][]byte
		for _, work := range jobs {
			if reply := work(); reply != nil {
				replies = append(replies, reply)
			}
		}
		if replies == nil {
			return nil
		}
		return fmt.Appendf(nil, "[%s]", bytes.Join(replies, []byte(",")))
	}
}

// accept does what must be done in the order of the messages, and returns the rest.
func (c *stdio) accept(ctx context.Context, message []byte) job {
	from := c.from
	if call := c.readDirect(message); call != nil {
		return c.cancellable(ctx, call.id, func(ctx context.Context) []byte { return c.answer(ctx, &from, call) })
	}
	if !jsontext.Value(message).IsValid(anyJSON) {
		return refuse(jsonrpc.CodeParseError, "the line is not JSON; send one JSON-RPC message to a line")
	}
	decoded, err := jsonrpc.DecodeMessage(message)
	if err != nil {
		return refuse(jsonrpc.CodeInvalidRequest, "the message is not JSON-RPC 2.0")
	}
	request, ok := decoded.(*jsonrpc.Request)
	if !ok {
		return noReply
	}
	c.notice(request)
	if !request.IsCall() {
		return noReply
	}
	return c.cancellable(ctx, request.ID.Raw(), func(ctx context.Context) []byte { return c.exchange(from.in(ctx), request, c.write) })
}

// notice acts on the two messages that bear on others.
func (c *stdio) notice(request *jsonrpc.Request) {
	var params struct {
		ClientInfo *mcp.Implementation `json:"clientInfo"`
		RequestID  any                 `json:"requestId"`
	}
	if json.Unmarshal(request.Params, &params, anyJSON) != nil {
		return
	}
	switch request.Method {
	case "initialize":
		c.from.client = clientName(params.ClientInfo)
	case "notifications/cancelled":
		c.mu.Lock()
		defer c.mu.Unlock()
		if id, err := jsonrpc.MakeID(params.RequestID); err == nil && c.cancels[id.Raw()] != nil {
			c.cancels[id.Raw()]()
		}
	}
}

// cancellable lets the host cancel a request from now on. A cancelled request gets no reply.
func (c *stdio) cancellable(ctx context.Context, id any, work func(context.Context) []byte) job {
	ctx, cancel := context.WithCancel(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cancels[id] = cancel
	return func() []byte {
		defer cancel()
		reply := work(ctx)
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.cancels, id)
		if ctx.Err() != nil {
			return nil
		}
		return reply
	}
}

func refuse(code int64, reason string) job {
	return func() []byte {
		return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":%q}}`, code, reason)
	}
}
