package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/finis/finis/bench/internal/proc"
	"github.com/finis/finis/bench/internal/wire"
)

// mockKey is the made-up key of the mock, which takes any.
const mockKey = "bench-key"

// isYardstick reports whether a gateway is one of the two that parse nothing.
func isYardstick(name string) bool { return name == "nginx" || name == "floor" }

// A gateway is a running program under test.
type gateway struct {
	name, url, key string
	pid            int
	models         map[wire.Dialect]string      // by the provider's dialect; the default is the mock's name
	headers        map[wire.Dialect]http.Header // by the provider's dialect
	prefixes       map[wire.Dialect]string      // before the path of calls that need no translation
	verbatim       bool                         // it cannot translate, so the provider speaks the caller's dialect
	stop           func()                       // nil for a peer
	audit          func(microUSD int64) error   // compares its ledger, if it has one, with what is owed

	owedMicroUSD int64
	failed       bool // calls were abandoned, so what is owed is unknown
}

type starter struct {
	name  string
	start func(context.Context) (*gateway, error)
}

func (g *gateway) model(d wire.Dialect) string { return cmp.Or(g.models[d], d.Model()) }

func (g *gateway) close() error {
	if g.stop != nil {
		defer g.stop()
	}
	if g.audit == nil || g.failed {
		return nil
	}
	return g.audit(g.owedMicroUSD)
}

// A site is the empty home and the free port of a program that the benchmark starts.
type site struct {
	dir, addr, cores string
	env              []string // nothing is inherited
}

func (b *bench) newSite() (*site, error) {
	dir, err := os.MkdirTemp(b.dir, "")
	if err != nil {
		return nil, err
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &site{
		dir:   dir,
		addr:  l.Addr().String(),
		cores: b.cores,
		env:   []string{"HOME=" + dir, "TMPDIR=" + dir, "PATH=" + dir},
	}
	if b.cert != "" {
		s.env = append(s.env, "SSL_CERT_FILE="+b.cert, "NODE_EXTRA_CA_CERTS="+b.cert)
	}
	return s, l.Close()
}

// serve starts a program on the gateway's cores, and waits until readyPath answers 200.
func (s *site) serve(ctx context.Context, readyPath, program string, args ...string) (*gateway, error) {
	path, err := exec.LookPath(program)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return nil, err
	}
	output, err := os.Create(filepath.Join(s.dir, "output"))
	if err != nil {
		return nil, err
	}
	defer output.Close()
	life, end := context.WithCancel(context.Background())
	cmd := exec.CommandContext(life, "taskset", append([]string{"-c", s.cores, path}, args...)...)
	cmd.Dir = s.dir
	cmd.Env = s.env
	cmd.Stdout = output
	cmd.Stderr = output
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 5*time.Second
	proc.Tie(cmd)
	if err := cmd.Start(); err != nil {
		end()
		return nil, err
	}
	exited := make(chan struct{})
	go func() { _ = cmd.Wait(); close(exited) }()
	g := &gateway{url: "http://" + s.addr, key: mockKey, pid: cmd.Process.Pid, stop: func() { end(); <-exited }}
	if err := awaitReady(ctx, g.url+readyPath, exited); err != nil {
		g.stop()
		said, _ := os.ReadFile(output.Name())
		return nil, fmt.Errorf("%w: %.2000s", err, said)
	}
	return g, nil
}

func awaitReady(ctx context.Context, url string, exited <-chan struct{}) error {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 5 * time.Second}
	for deadline := time.Now().Add(timeout); time.Now().Before(deadline); {
		if resp, err := client.Get(url); err == nil {
			resp.Body.Close()
			if resp.StatusCode == http.StatusOK {
				return nil
			}
		}
		select {
		case <-exited:
			return errors.New("it exited")
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
	return errors.New("it never became ready")
}

// parsePeer reads name=URL,PID[,key=K][,model.DIALECT=M][,header[.DIALECT]=Name:value][,prefix[.DIALECT]=/P].
func parsePeer(spec string) (*gateway, error) {
	fields := strings.Split(spec, ",")
	name, url, _ := strings.Cut(fields[0], "=")
	if len(fields) < 2 || name == "" || !strings.HasPrefix(url, "http://") {
		return nil, errors.New("want name=http://HOST:PORT,PID")
	}
	pid, err := strconv.Atoi(fields[1])
	if err != nil || pid < 2 {
		return nil, fmt.Errorf("%q is not a gateway's process id", fields[1])
	}
	g := &gateway{
		name: name, url: strings.TrimSuffix(url, "/"), key: mockKey, pid: pid,
		models: map[wire.Dialect]string{}, headers: map[wire.Dialect]http.Header{}, prefixes: map[wire.Dialect]string{},
	}
	for _, d := range wire.Dialects {
		g.headers[d] = http.Header{}
	}
	for _, field := range fields[2:] {
		option, value, _ := strings.Cut(field, "=")
		option, only, limited := strings.Cut(option, ".")
		dialects := wire.Dialects
		if limited {
			dialects = []wire.Dialect{wire.Dialect(only)}
			if !slices.Contains(wire.Dialects, dialects[0]) {
				return nil, fmt.Errorf("%q is not one of %v", only, wire.Dialects)
			}
		}
		for _, d := range dialects {
			switch header, text, isHeader := strings.Cut(value, ":"); {
			case option == "key" && !limited:
				g.key = value
			case option == "model":
				g.models[d] = value
			case option == "header" && isHeader:
				g.headers[d].Set(header, strings.TrimSpace(text))
			case option == "prefix" && strings.HasPrefix(value, "/"):
				g.prefixes[d] = strings.TrimSuffix(value, "/")
			default:
				return nil, fmt.Errorf("%q is not key=K, model=M, header=Name:value or prefix=/P", field)
			}
		}
	}
	return g, nil
}
