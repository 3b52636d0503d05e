package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/finis/finis/bench/internal/mock"
	"github.com/finis/finis/bench/internal/proc"
)

// A bench is one run: the mock, and the gateways to put in front of it.
type bench struct {
	*options
	dir      string
	starters []starter
	mockURL  string
	trust    *tls.Config // for direct calls to the mock
	scripts  *json.Encoder
	acks     *json.Decoder
}

// run measures the workloads and reports. What was measured is reported even if the run breaks off.
func run(ctx context.Context, o *options, dir string) error {
	r := &report{Machine: machine(), Settings: o.String()}
	if err := proc.Pin(os.Getpid(), o.loadCores); err != nil {
		return err
	}
	runtime.GOMAXPROCS(len(strings.Split(o.loadCores, ",")))
	if o.cert == "" && !o.plain {
		o.cert = filepath.Join(dir, "mock.pem")
	}
	b := &bench{options: o, dir: dir}
	var err error
	if slices.ContainsFunc(o.workloads, func(w workload) bool { return strings.HasPrefix(w.name, "pairs/agent") }) {
		r.PlainDecodeUS, err = plainDecode()
		if err != nil {
			return err
		}
	}
	debug.SetGCPercent(400) // the load generator's pauses would count as latency
	stopMock, err := b.startMock()
	if err != nil {
		return fmt.Errorf("start the mock: %w", err)
	}
	defer stopMock()
	b.enlist()
	for _, s := range b.starters {
		r.Gateways = append(r.Gateways, s.name)
	}
	for _, w := range o.workloads {
		log.Print(w.name)
		err = b.measure(ctx, w, r)
		if err != nil {
			err = fmt.Errorf("%s: %w", w.name, err)
			break
		}
	}
	if slices.ContainsFunc(r.Failures, func(f failure) bool { return f.Gateway == "finis" || isYardstick(f.Gateway) }) {
		err = errors.Join(err, errors.New("finis, nginx or the floor failed a workload"))
	}
	r.conclude()
	return errors.Join(err, r.print(os.Stdout), r.save(o.json))
}

func (b *bench) enlist() {
	if b.nginx != none {
		b.starters = append(b.starters, starter{"nginx", b.startNginx})
	}
	b.starters = append(b.starters, starter{"floor", b.startFloor})
	if b.finis != none {
		b.starters = append(b.starters, starter{"finis", b.startFinis})
	}
	if b.portkey != "" {
		b.starters = append(b.starters, starter{"portkey", b.startPortkey})
	}
	for _, g := range b.peers {
		b.starters = append(b.starters, starter{g.name, func(context.Context) (*gateway, error) {
			return g, proc.Pin(g.pid, b.cores)
		}})
	}
}

// startMock runs this program again as the provider. It inherits the load generator's cores.
func (b *bench) startMock() (stop func(), err error) {
	addr := fmt.Sprintf("127.0.0.1:%d", b.mockPort)
	cmd := exec.Command(self, addr, b.cert)
	cmd.Env, cmd.Stderr = []string{roleVariable + "=" + roleMock, "GOGC=400"}, os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return nil, err
	}
	stop = func() { in.Close(); _ = cmd.Wait() }
	b.scripts = json.NewEncoder(in)
	b.acks = json.NewDecoder(out)
	b.mockURL = "http://" + addr
	_, err = b.play(mock.Script{})
	if err == nil && b.cert != "" {
		var cert []byte
		cert, err = os.ReadFile(b.cert)
		b.mockURL, b.trust = "https://"+addr, &tls.Config{RootCAs: x509.NewCertPool()}
		b.trust.RootCAs.AppendCertsFromPEM(cert)
	}
	if err != nil {
		stop()
	}
	return stop, err
}

// play gives the mock its next script.
func (b *bench) play(s mock.Script) (ack mock.Ack, err error) {
	if err := b.scripts.Encode(s); err != nil {
		return ack, err
	}
	err = b.acks.Decode(&ack)
	return ack, err
}

func machine() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	model := runtime.GOARCH
	if m := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); m != nil {
		model = string(m[1])
	}
	return fmt.Sprintf(
		"%d × %s, Linux %s, %s",
		runtime.NumCPU(),
		model,
		strings.TrimSpace(string(kernel)),
		runtime.Version(),
	)
}
