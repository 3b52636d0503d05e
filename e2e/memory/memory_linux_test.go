package memory

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/internal/testenv/tlstest"
)

var rounds = flag.Int("rounds", 1, "how many calls each of the 50 callers makes")

const (
	mib = 1 << 20
	// limitKiB is the daemon's data limit. Past it an allocation fails, and Go then ends the process.
	limitKiB = 1 << 20
)

func TestMain(m *testing.M) { daemon.Main(m) }

// provide is a Chat provider. A model's name says how many MiB it answers with, and in what way.
func provide(w http.ResponseWriter, r *http.Request) {
	head := make([]byte, 200)
	n, _ := io.ReadFull(r.Body, head)
	_, _ = io.Copy(io.Discard, r.Body)
	name := regexp.MustCompile(`"(sized|chunked|event)-(\d+)"`).FindSubmatch(head[:n])
	size, _ := strconv.Atoi(string(name[2]))
	opening := `{"choices":[{"index":0,"message":{"role":"assistant","content":"Hi`
	closing := `"},"finish_reason":"stop"}],"usage":{"prompt_tokens":1,"completion_tokens":1}}`
	switch string(name[1]) {
	case "sized":
		w.Header().Set("Content-Length", strconv.Itoa(len(opening)+size*mib+len(closing)))
	case "event":
		opening = `data: {"choices":[{"index":0,"delta":{"content":"Hi`
		closing += "\n\ndata: [DONE]\n\n"
	}
	_, _ = io.WriteString(w, opening)
	for range size {
		if _, err := w.Write(text); err != nil {
			return
		}
	}
	_, _ = io.WriteString(w, closing)
}

var text = bytes.Repeat([]byte(`word and line \n`), mib/16)

// A load is one kind of call. The callers of a kind share the bytes of its messages.
type load struct {
	name, path, model string
	stream            bool
	messages          []byte
}

func (l *load) send(t *testing.T, url, key string) (reason string) {
	head := fmt.Sprintf(`{"model":"on-chat/%s","stream":%v,"max_tokens":100,"messages":[`, l.model, l.stream)
	body := io.MultiReader(strings.NewReader(head), bytes.NewReader(l.messages), strings.NewReader("]}"))
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url+l.path, body)
	if err != nil {
		return err.Error()
	}
	req.ContentLength = int64(len(head) + len(l.messages) + 2)
	req.Header.Set("Authorization", "Bearer "+key)
	res, err := http.DefaultClient.Do(req)
	if err != nil { // a refusal closes the connection, which a caller that is still sending may notice first
		return "closed"
	}
	defer res.Body.Close()
	_, _ = io.Copy(io.Discard, res.Body)
	return res.Header.Get("Finis-Reason") + res.Trailer.Get("Finis-Reason")
}

func TestFiftyOfTheLargestCallsUnderOneGiB(t *testing.T) {
	const chat, messages = "/v1/chat/completions", "/v1/messages"
	hello := []byte(`{"role":"user","content":"hi"}`)
	message := func(size int) []byte {
		return slices.Concat([]byte(`{"role":"user","content":"`), bytes.Repeat(text, size), []byte(`"}`))
	}
	longest, long := message(99), message(63)
	many := append(bytes.Repeat([]byte(`{"role":"user","content":"a"},`), 99*mib/30), hello...)
	loads := []load{
		{"the largest both ways", chat, "sized-255", false, longest},
		{"the largest request", chat, "sized-80", false, longest},
		{"translated", messages, "chunked-20", false, long},
		{"short messages, translated", messages, "sized-0", false, many},
		{"fewer short messages, translated", messages, "sized-0", false, many[len(many)-len(hello)-30*600_000:]},
		{"the largest answer", chat, "chunked-255", false, hello},
		{"a large answer", chat, "chunked-100", false, hello},
		{"a large answer, translated", messages, "sized-40", false, hello},
		{"the largest event", chat, "event-63", true, hello},
		{"the largest event, translated", messages, "event-63", true, long},
	}
	small := load{"small", chat, "sized-0", false, hello}

	d := daemon.Start(t, daemon.EveryDialect(tlstest.Start(t, http.HandlerFunc(provide)).URL))
	d.Stop(syscall.SIGTERM)
	d.Launcher = []string{"/bin/sh", "-c", fmt.Sprintf(`ulimit -d %d && exec "$@"`, limitKiB), "sh"}
	d.Serve(t)
	heavy, light := d.Key(t, "heavy"), d.Key(t, "light")

	var mu sync.Mutex
	outcomes := map[string]int{}
	var callers sync.WaitGroup
	for i := range 50 {
		callers.Go(func() {
			for round := range *rounds {
				l := &loads[(i+round)%len(loads)]
				reason := l.send(t, d.URL, heavy)
				mu.Lock()
				outcomes[l.name+": "+reason]++
				mu.Unlock()
			}
		})
	}
	done := make(chan struct{})
	go func() {
		callers.Wait()
		close(done)
	}()
	smallCalls := 0
	for running := true; running; smallCalls++ {
		if reason := small.send(t, d.URL, light); reason != "end_turn" {
			t.Fatalf("another key's small call ended with %q", reason)
		}
		select {
		case <-done:
			running = false
		case <-time.After(50 * time.Millisecond):
		}
	}

	if reason := loads[1].send(t, d.URL, heavy); reason != "end_turn" {
		t.Errorf("alone, the largest request ended with %q", reason)
	}
	for _, c := range d.Calls(t, "--key", "heavy", "--limit", "1000") {
		switch c.Ending.Code {
		case "", "gateway_busy", "request_too_large", "response_too_large":
		default:
			t.Errorf("a call ended with %+v", c.Ending)
		}
	}
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", d.Process().Pid))
	peaks := regexp.MustCompile(`Vm(HWM|Data).*`).FindAll(status, -1)
	t.Logf("%d small calls beside %v\n%s", smallCalls, outcomes, peaks)
}
