package jsonrpc

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// The values of the jsonrpc member.
const (
	V2   = "2.0"
	Bare = "" // no such member, as Codex has it
)

// MethodNotFound is the code with which to refuse a request that is not known.
const MethodNotFound = -32601

// An Error is the peer's refusal of a call. Message and Data are its free
// text, which Error leaves out.
type Error struct {
	Code    int            `json:"code"`
	Message string         `json:"message"`
	Data    jsontext.Value `json:"data,omitzero"`
}

func (e *Error) Error() string { return fmt.Sprintf("the agent answered with error %d", e.Code) }

// A Request comes from the peer. It is a notification if ID is nil, and
// otherwise needs [Conn.Reply] or [Conn.Refuse], at any later time.
type Request struct {
	ID     jsontext.Value
	Method string
	Params jsontext.Value
}

type message[T any] struct {
	Version string         `json:"jsonrpc,omitzero"`
	ID      jsontext.Value `json:"id,omitzero"`
	Method  string         `json:"method,omitzero"`
	Params  T              `json:"params,omitzero"`
	Result  T              `json:"result,omitzero"`
	Error   *Error         `json:"error,omitzero"`
}

// A Conn is one end of a JSON-RPC connection. Only Call and Serve block.
type Conn struct {
	out     *Writer
	version string

	mu      sync.Mutex // guards the rest
	last    int
	pending map[string]func(jsontext.Value, error) // nil once closed
}

// NewConn returns a connection that writes to w, with version [V2] or [Bare].
func NewConn(w io.Writer, version string) *Conn {
	return &Conn{out: NewWriter(w), version: version, pending: map[string]func(jsontext.Value, error){}}
}

// Serve reads r to its end, then fails the open calls with [ErrClosed]. It
// gives requests to handle, and lines that are not JSON-RPC to other, in order
// and on its own goroutine: neither may use [Conn.Call].
func (c *Conn) Serve(r io.Reader, handle func(Request), other func(line []byte)) error {
	defer c.close()
	return ReadLines(r, func(line []byte) {
		var m message[jsontext.Value]
		switch err := Unmarshal(line, &m); {
		case m.Method != "" && err == nil:
			handle(Request{m.ID, m.Method, m.Params})
		case m.Method != "" || m.ID == nil:
			other(line)
		case err != nil: // a malformed answer must still end its call
			c.answer(m.ID, nil, &Error{Message: string(line)})
		case m.Error != nil:
			c.answer(m.ID, nil, m.Error)
		default:
			c.answer(m.ID, m.Result, nil)
		}
	}, other)
}

func (c *Conn) answer(id, result jsontext.Value, err error) {
	key := strings.Trim(string(id), `"`)
	c.mu.Lock()
	done := c.pending[key]
	delete(c.pending, key)
	c.mu.Unlock()
	if done != nil {
		done(result, err)
	}
}

func (c *Conn) close() {
	c.mu.Lock()
	open := c.pending
	c.pending = nil
	c.mu.Unlock()
	for _, done := range open {
		done(nil, ErrClosed)
	}
}

// Go sends a request. Unless it fails, Serve calls done once, in order with the
// peer's other messages, with the result, an [*Error] or [ErrClosed].
func (c *Conn) Go(method string, params any, done func(result jsontext.Value, err error)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending == nil {
		return ErrClosed
	}
	c.last++
	id := strconv.Itoa(c.last)
	err := c.send(message[any]{ID: jsontext.Value(id), Method: method, Params: params})
	if err == nil {
		c.pending[id] = done
	}
	return err
}

// Call sends a request, waits, and decodes the answer into result unless that is nil.
func (c *Conn) Call(ctx context.Context, method string, params, result any) error {
	var raw jsontext.Value
	done := make(chan error, 1)
	if err := c.Go(method, params, func(v jsontext.Value, err error) { raw = v; done <- err }); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-done:
		if err == nil && result != nil && Unmarshal(raw, result) != nil {
			return fmt.Errorf("the agent's answer to %s is malformed", method)
		}
		return err
	}
}

// Notify sends a notification.
func (c *Conn) Notify(method string, params any) error {
	return c.send(message[any]{Method: method, Params: params})
}

// Reply answers the peer's request with a result, which must not be nil.
func (c *Conn) Reply(id jsontext.Value, result any) error {
	return c.send(message[any]{ID: id, Result: result})
}

// Refuse answers the peer's request with an error.
func (c *Conn) Refuse(id jsontext.Value, e *Error) error {
	return c.send(message[any]{ID: id, Error: e})
}

func (c *Conn) send(m message[any]) error {
	m.Version = c.version
	return c.out.Send(m)
}
