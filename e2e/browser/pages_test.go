package browser

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/end"
)

func TestEmptyHome(t *testing.T) {
	if !offline(t) {
		return
	}
	d := daemon.Start(t, "")
	if log := d.Log(); !strings.Contains(log, "finis open") || strings.Contains(log, "/signin") {
		t.Errorf("a log must name the command, and hold no link:\n%s", log)
	}
	b := newTab(t, d.URL)
	b.visit("/calls")
	b.see("h1", "Sign in")
	b.audit("signin")

	// The browser that is opened only writes down its argument.
	opener := filepath.Join(t.TempDir(), "browser")
	b.must(os.WriteFile(opener, []byte("#!/bin/sh\necho \"$1\" >\"$0.link\"\n"), 0o700))
	d.Env = append(d.Env, "BROWSER="+opener)
	d.Run(t, "open")
	var link string
	daemon.Until(t, "the browser to be opened", func() bool {
		text, _ := os.ReadFile(opener + ".link")
		link = strings.TrimSpace(string(text))
		return link != ""
	})
	b.signIn(link)
	b.see("h1", "Calls") // where it was asked to sign in
	b.visit("/")
	if cookies := eval[string](b, "document.cookie"); cookies != "finis_zone="+eval[string](b, "Intl.DateTimeFormat().resolvedOptions().timeZone") {
		t.Errorf("a script can read %s", cookies)
	}
	for _, p := range [][3]string{
		{"agents", "/", "No active agents"}, {"calls", "/calls", "No calls in the last 24 hours"}, {"routes", "/routes", "sim/max_tokens"},
		{"teams", "/teams", "No teams yet"}, {"tokens", "/tokens", "No tokens yet"},
		{"changes", "/audit", "No changes yet"},
		{"keys", "/keys", "No keys yet"}, {"schedules", "/schedules", "No schedules yet"}, {"missing", "/agents/nobody", "Not found"},
	} {
		b.visit(p[1])
		b.see("body", p[2])
		b.audit("empty-" + p[0])
	}

	b.click("button", "Sign out")
	b.see("h1", "Sign in")
	b.fill("link", link)
	b.click("button", "Sign in")
	b.see(".error", "used already")

	b.signIn(strings.TrimSpace(d.Run(t, "open", "--print").Stdout))
	b.visit("/keys")
	d.Stop(syscall.SIGTERM)
	b.see("#link", "Reconnecting")
	d.Serve(t)
	b.base = d.URL
	b.visit("/keys")
	b.see("h1", "Keys") // the session outlived the daemon
}

func TestDemoPages(t *testing.T) {
	if !offline(t) {
		return
	}
	b, d := demo(t)
	b.see(".demo", "simulated")
	for _, line := range []string{"Stopped by you", "Stopped: daemon restarted", "Cut off at max tokens", "Usage limit, resets", "unknown reason", "Finished"} {
		b.see("#roster .status", line)
	}
	b.see("#roster .depth1", "Review the HTTP handlers")
	b.see("#roster .agent:first-child .needs_input", "")

	var agents []struct{ Ending end.Ending }
	d.JSON(t, &agents, "ls")
	viewer, err := time.LoadLocation(zone)
	b.must(err)
	seen := map[end.Group]bool{}
	for _, a := range agents {
		if seen[a.Ending.Group] = true; a.Ending.Reason == end.UsageLimit {
			b.see("#roster .status.failed", a.Ending.ResetsAt.In(viewer).Format(" 15:04")) // after the day, if that is tomorrow
		}
	}
	for _, g := range end.Groups() {
		if !seen[g] {
			t.Errorf("no agent of the demo's ended as %s", g)
		}
	}
	b.audit("agents")

	b.click(".agent", "Fix the rounding")
	b.see(".prose strong", "before")
	b.see(".footer", "$0.")
	b.audit("agent")
	b.click(".tool summary", "go test")
	b.see(".tool pre", "ok")
	b.click(".footer summary", "Why")
	b.see(".footer dd:has(.chip)", "max_tokens")
	b.click("summary", "More")
	b.audit("evidence")
	b.click(".footer a", "this call")
	b.see("h1", "Cut off at max tokens")
	b.see("table", "sim-")
	b.audit("call")

	b.visit("/")
	b.click(".agent", "Drop the unused tables")
	b.see(".request", "DROP TABLE")
	b.audit("permission")

	b.visit("/")
	b.click(".agent", "Ship large orders")
	b.see("#state", "Finished")
	b.visit(eval[string](b, `location.pathname`) + "/diff")
	b.see("main", "const freeFrom")
	b.click("footer button", "Merge…")
	b.click("#merge .primary", "")
	b.see("#notice", "Merged")

	for _, p := range [][3]string{
		{"calls", "/calls", "sim-large"}, {"calls-by-agent", "/calls?by=agent&last=30d#spend", "All other calls"}, {"routes", "/routes", "Usage limit, resets"},
		{"teams", "/teams", "sim-support"},
		{"keys", "/keys", "$25.00 a day"}, {"schedules", "/schedules", "in the daemon’s zone"}, {"new-schedule", "/schedules/new", "When"},
	} {
		b.visit(p[1])
		b.see("main", p[2])
		b.audit(p[0])
	}
}
