package faults

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"
)

// A footprint is what a daemon holds.
type footprint struct{ heapKiB, goroutines, descriptors int }

func (r *rig) footprint(p *replica) footprint {
	token, err := os.ReadFile(p.Home + "/token")
	r.check(err)
	req, err := http.NewRequestWithContext(r.Context(), http.MethodGet, p.URL+"/metrics", nil)
	r.check(err)
	req.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	req.Header.Set("Accept-Encoding", "identity") // a compressor would add a megabyte to what is measured
	res, err := http.DefaultClient.Do(req)
	r.check(err)
	defer res.Body.Close()
	values := map[string]int{}
	for lines := bufio.NewScanner(res.Body); lines.Scan(); {
		name, text, _ := strings.Cut(lines.Text(), " ")
		value, _ := strconv.ParseFloat(text, 64)
		values[name] = int(value)
	}
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.Process().Pid))
	r.check(err)
	// The heap in use includes garbage. The collector's next goal is about twice what it last found alive.
	live := values["go_memstats_next_gc_bytes"] / 2
	f := footprint{live >> 10, values["go_goroutines"], len(open)}
	if f.heapKiB == 0 || f.goroutines == 0 {
		r.Errorf("/metrics (%s) has no figures of Go's", res.Status)
	}
	return f
}

// heapSlackKiB leaves room for what a busy daemon keeps on purpose, some 4 MiB: pooled buffers, the conversations
// that changed route, providers' recent messages, and the statements and buffers of the database's connections.
const heapSlackKiB = 6 << 10

// wantFootprint waits for p to let go. The database's idle connections may stay.
func (r *rig) wantFootprint(p *replica, before footprint) {
	r.provider.CloseClientConnections()
	for deadline := time.Now().Add(150 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		for range 20 { // calls start a collection, and make finis notice closed connections
			r.probe(p, "budgeted")
		}
		f := r.footprint(p)
		back := f.heapKiB <= before.heapKiB+heapSlackKiB && f.goroutines <= before.goroutines+8 && f.descriptors <= before.descriptors+8
		if back || time.Now().After(deadline) || f.goroutines == 0 {
			if r.Logf("%s began at %+v and ended at %+v", p.name, before, f); !back {
				r.Fail()
			}
			return
		}
	}
}
