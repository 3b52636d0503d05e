// Package delay puts a network hop in front of a server on this machine.
package delay

import (
	"net"
	"sync/atomic"
	"time"
)

// A Proxy relays TCP connections, and holds all bytes back for half a round trip each way.
type Proxy struct {
	listener net.Listener
	server   string
	oneWay   time.Duration

	// Timers run late, so the proxy adds up the delays that it really caused.
	delayed, packets atomic.Int64
}

// Start relays to server from a free port on loopback.
func Start(server string, roundTrip time.Duration) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener, server: server, oneWay: roundTrip / 2}
	go p.accept()
	return p, nil
}

// Addr is the address that stands in for the server's.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Close stops listening. Open connections end with their clients.
func (p *Proxy) Close() { _ = p.listener.Close() }

// RoundTrip returns the mean round trip since it was last called.
func (p *Proxy) RoundTrip() time.Duration {
	return time.Duration(2 * p.delayed.Swap(0) / max(p.packets.Swap(0), 1))
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("tcp", p.server)
		if err != nil {
			_ = client.Close()
			continue
		}
		go p.relay(server, client)
		go p.relay(client, server)
	}
}

type packet struct {
	data []byte
	read time.Time
}

// relay goes on reading while it waits, so that delays overlap as they do on a wire.
func (p *Proxy) relay(to, from net.Conn) {
	inFlight := make(chan packet, 1024)
	go func() {
		defer close(inFlight)
		buf := make([]byte, 64<<10)
		for {
			n, err := from.Read(buf)
			if err != nil {
				return
			}
			inFlight <- packet{append([]byte(nil), buf[:n]...), time.Now()}
		}
	}()
	defer to.Close()
	for next := range inFlight {
		time.Sleep(time.Until(next.read.Add(p.oneWay)))
		_, _ = to.Write(next.data) // the other direction notices a closed connection
		p.delayed.Add(int64(time.Since(next.read)))
		p.packets.Add(1)
	}
}
