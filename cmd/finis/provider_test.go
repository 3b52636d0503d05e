package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// A provider answers Chat requests with 1,000 tokens in and 100 out. The
// model's name chooses how: "long" is cut off, "busy" is refused, and "slow"
// waits for release.
type provider struct {
	*httptest.Server
	waiting atomic.Int64
	release chan struct{}
}

func newProvider(t *testing.T) *provider {
	p := &provider{release: make(chan struct{})}
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/json")
		finish := "stop"
		switch asked := string(body); {
		case strings.Contains(asked, `"long"`):
			finish = "length"
		case strings.Contains(asked, `"busy"`):
			w.WriteHeader(http.StatusTooManyRequests)
			fmt.Fprint(w, `{"error": {"type": "insufficient_quota", "code": "insufficient_quota", "message": "canary"}}`)
			return
		case strings.Contains(asked, `"store"`):
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, `{"error": {"message": "Unknown parameter: 'store'."}}`)
			return
		case strings.Contains(asked, `"slow"`):
			p.waiting.Add(1)
			select {
			case <-p.release:
			case <-r.Context().Done():
				return
			}
		}
		fmt.Fprint(w, `{"id": "c", "object": "chat.completion", "model": "m", "choices": [{"index": 0,
			"message": {"role": "assistant", "content": "Hi"}, "finish_reason": "`+finish+`"}],
			"usage": {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}}`)
	}))
	t.Cleanup(p.Close)
	return p
}
