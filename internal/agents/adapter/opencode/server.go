package opencode

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/base/proc"
)

const username = "opencode"

// warmUp is the pause before version 2 is asked again for what it is still loading.
const warmUp = 100 * time.Millisecond

// direct uses no proxy, and no idle connection that the server may just be closing.
var direct = &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}}

// A server is a running OpenCode.
type server struct{ url, password string }

// A refusal is an answer other than success. Its body is free text.
type refusal struct {
	status int
	body   string
}

func (r *refusal) Error() string { return fmt.Sprintf("its server answered with status %d", r.status) }

// send makes a request, with in as its JSON body unless that is nil.
func (s *server) send(ctx context.Context, method, path string, in any) (io.ReadCloser, error) {
	var body []byte
	if in != nil {
		var err error
		body, err = json.Marshal(in, jsontext.AllowInvalidUTF8(true))
		if err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, s.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.SetBasicAuth(username, s.password)
	if in != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	resp, err := direct.Do(req)
	for err == nil && resp.StatusCode == http.StatusServiceUnavailable && method == http.MethodGet {
		resp.Body.Close()
		time.Sleep(warmUp)
		resp, err = direct.Do(req)
	}
	if err != nil {
		return nil, err
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		defer resp.Body.Close()
		text, _ := io.ReadAll(io.LimitReader(resp.Body, proc.TailBytes))
		return nil, &refusal{resp.StatusCode, string(text)}
	}
	return resp.Body, nil
}

// call makes a request, and decodes the answer into out unless that is nil.
func (s *server) call(ctx context.Context, method, path string, in, out any) error {
	body, err := s.send(ctx, method, path, in)
	if err != nil {
		return err
	}
	defer body.Close()
	b, err := io.ReadAll(body)
	if err != nil || out == nil {
		return err
	}
	return jsonrpc.Unmarshal(b, out)
}

func (s *server) post(ctx context.Context, path string, in any) error {
	return s.call(ctx, http.MethodPost, path, in, nil)
}

func (s *server) get(ctx context.Context, path string, out any) error {
	return s.call(ctx, http.MethodGet, path, nil, out)
}

func (s *server) delete(ctx context.Context, path string) error {
	return s.call(ctx, http.MethodDelete, path, nil, nil)
}

// route joins segments into a path, and keeps each id one segment.
func route(segments ...string) (path string) {
	for _, s := range segments {
		path += "/" + url.PathEscape(s)
	}
	return path
}
