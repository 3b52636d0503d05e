package proc

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"
)

func shell(t *testing.T, script string) *Process {
	t.Helper()
	p, err := Start(Spec{Command: []string{"sh", "-c", script}, Env: []string{"PATH=/usr/bin:/bin"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Stop(0) })
	return p
}

// brood starts descendants that ignore TERM: one in the group, one that left
// it, and one that also lost its parent and its environment.
func brood(t *testing.T) (*Process, []ID) {
	t.Helper()
	p := shell(t, `read go; trap "" TERM; c='echo $$; exec sleep 60'
		sh -c "$c" & setsid sh -c "$c" & (setsid env -i /bin/sh -c "$c" &); read quit`)
	fmt.Fprintln(p.Stdin)
	out := bufio.NewReader(p.Stdout)
	ids := []ID{p.ID}
	for range 3 {
		var pid int
		if _, err := fmt.Fscanln(out, &pid); err != nil {
			t.Fatal(err)
		}
		e, _ := lookup(pid)
		ids = append(ids, ID{Boot: boot(), PID: pid, Start: e.start})
	}
	return p, ids
}

func TestNoDescendantIsLeft(t *testing.T) {
	for name, finish := range map[string]func(*Process){
		"stop":     func(p *Process) { p.Stop(50 * time.Millisecond) },
		"exit":     func(p *Process) { p.Stdin.Close(); p.Wait() },
		"leftover": func(p *Process) { p.ID.End(50 * time.Millisecond) },
	} {
		t.Run(name, func(t *testing.T) {
			bystander := shell(t, "read quit")
			p, ids := brood(t)
			finish(p)
			for i, id := range ids {
				if id.Alive() {
					t.Errorf("process %d of the family is left", i)
					signal(id.PID, true)
				}
			}
			if !bystander.ID.Alive() {
				t.Error("a bystander was ended")
			}
		})
	}
}

func TestAReusedNumberIsSpared(t *testing.T) {
	p := shell(t, "read quit")
	ID{Boot: p.ID.Boot, PID: p.ID.PID, Start: p.ID.Start - 1, Mark: p.ID.Mark + 1}.End(0)
	ID{Boot: "another", PID: p.ID.PID, Start: p.ID.Start}.End(0)
	if !p.ID.Alive() {
		t.Error("another process with the same number was ended")
	}
}

func TestExitAndOutput(t *testing.T) {
	p := shell(t, `yes | head -c 100000 >&2; echo last >&2; echo "[$HOME]"; exit 3`)
	exit := p.Wait()
	out, _ := io.ReadAll(p.Stdout)
	if tail := p.Stderr(); exit.Status != 3 || string(out) != "[]\n" || len(tail) != TailBytes || !strings.HasSuffix(tail, "last\n") {
		t.Errorf("exit %v, output %q, %d bytes of tail", exit, out, len(tail))
	}
}

func TestOnlyTheGivenPathIsSearched(t *testing.T) {
	if _, err := Start(Spec{Command: []string{"sh"}}); !errors.Is(err, ErrNotFound) {
		t.Errorf("got %v", err)
	}
}

func TestAReservedIDFindsItsProcess(t *testing.T) {
	bystander, id := shell(t, "read quit"), Reserve()
	p, err := Start(Spec{Command: []string{"/bin/sh", "-c", `trap "" TERM; read quit`}, Mark: id.Mark})
	if err != nil {
		t.Fatal(err)
	}
	defer p.Stop(0)
	if id.End(0); p.ID.Alive() || !bystander.ID.Alive() {
		t.Errorf("alive: the process %v, a bystander %v", p.ID.Alive(), bystander.ID.Alive())
	}
}
