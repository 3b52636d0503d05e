package faults

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/finis/finis/internal/testenv/tlstest"
)

// Prices in nano-dollars for a token, as the configuration has them.
const inputPrice, outputPrice = 2_000, 10_000

// What a healthy HTTP/2 server does, in every test: it limits the streams on
// a connection, and retires the connection at one request in so many.
const streamLimit, goAwayEvery = 8, 50

// A behaviour is what the provider does with one request.
type behaviour uint8

const (
	// These do the work, and a real provider would bill it.
	whole behaviour = iota
	ceiling
	noUsage
	breaks
	stalls
	failsLate
	// These do none.
	rateLimited
	overloaded
	rejects
	drops
)

// perMille is how often the provider misbehaves in each way.
var perMille = [...]int{ceiling: 20, noUsage: 5, breaks: 5, stalls: 1, failsLate: 5, rateLimited: 5, overloaded: 5, rejects: 5, drops: 3}

// A serving is one request as the provider saw it.
type serving struct {
	behaviour     behaviour
	input, output int64
}

func (s serving) worked() bool { return s.behaviour <= failsLate }
func (s serving) cost() int64  { return s.input*inputPrice + s.output*outputPrice }

// A provider speaks Chat Completions, and notes what it serves in each call's story.
type provider struct {
	stories *stories
	// steady is set for one that never misbehaves, and always writes up to the ceiling.
	steady bool
}

func (p *provider) choose(s *story) serving {
	v := serving{whole, 1 + rand.Int64N(8), 1 + rand.Int64N(s.ceiling-1)}
	if p.steady {
		v.behaviour, v.output = ceiling, s.ceiling
		return v
	}
	n := rand.IntN(1000)
	for b, share := range perMille {
		if n -= share; n < 0 {
			v.behaviour = behaviour(b)
			break
		}
	}
	if v.behaviour == stalls && !s.stream { // nothing limits how long a buffered answer may take
		v.behaviour = breaks
	}
	return v
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		http.NotFound(w, r)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	_, after, _ := bytes.Cut(body, []byte("#"))
	digits, _, _ := bytes.Cut(after, []byte(`"`))
	serial, _ := strconv.Atoi(string(digits))
	s := p.stories.get(serial)
	v := p.choose(s)
	p.stories.served(s, v)
	if serial%goAwayEvery == goAwayEvery-1 {
		tlstest.GoAway(w)
	}
	if s.manner == leavesEarly {
		select {
		case s.arrived <- struct{}{}:
		default:
		}
		linger(r, time.Second)
	}
	w.Header().Set("Content-Type", "application/json")
	switch v.behaviour {
	case rateLimited:
		w.Header().Set("Retry-After-Ms", "1")
		refuse(w, http.StatusTooManyRequests, "rate_limit_exceeded")
	case overloaded:
		w.Header().Set("Retry-After-Ms", "1")
		refuse(w, http.StatusServiceUnavailable, "server_is_overloaded")
	case rejects:
		refuse(w, http.StatusBadRequest, "invalid_value")
	case drops:
		panic(http.ErrAbortHandler)
	default:
		answer(w, r, s, v)
	}
}

func linger(r *http.Request, d time.Duration) {
	select {
	case <-r.Context().Done():
	case <-time.After(d):
	}
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"error":{"message":"no","code":%q}}`, code)
}

// padding is more than the sockets to a slow reader hold.
var padding = strings.Repeat("lorem ipsum ", 32<<10)

func answer(w http.ResponseWriter, r *http.Request, s *story, v serving) {
	text, finish := s.answer(), "stop"
	usage := fmt.Sprintf(`,"usage":{"prompt_tokens":%d,"completion_tokens":%d}`, v.input, v.output)
	if s.manner == readsSlowly {
		text += padding
	}
	if v.behaviour == ceiling {
		finish = "length"
	}
	if v.behaviour == noUsage {
		usage = ""
	}
	if s.stream {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, `data: {"id":"c","choices":[{"index":0,"delta":{"role":"assistant","content":"%s"}}]}`+"\n\n", text)
	} else {
		fmt.Fprintf(w, `{"id":"c","choices":[{"index":0,"message":{"role":"assistant","content":"%s"},`, text)
	}
	if v.behaviour == breaks || v.behaviour == stalls || s.manner == leavesLate {
		_ = http.NewResponseController(w).Flush()
	}
	if s.manner == leavesLate {
		linger(r, time.Second)
	}
	switch {
	case v.behaviour == stalls:
		<-r.Context().Done()
	case v.behaviour == breaks:
		panic(http.ErrAbortHandler)
	case v.behaviour == failsLate: // an event in a stream, and garbage in a body
		fmt.Fprint(w, `data: {"error":{"message":"no","type":"server_error"}}`+"\n\n")
	case s.stream:
		fmt.Fprintf(w, `data: {"id":"c","choices":[{"index":0,"delta":{},"finish_reason":%q}]}`+"\n\n"+
			`data: {"id":"c","choices":[]%s}`+"\n\ndata: [DONE]\n\n", finish, usage)
	default:
		fmt.Fprintf(w, `"finish_reason":%q}]%s}`, finish, usage)
	}
}
