package browser

import (
	"net/http"
	"slices"
	"testing"

	"github.com/finis/finis/e2e/daemon"
)

func TestFlows(t *testing.T) {
	if !offline(t) {
		return
	}
	b, d := demo(t)
	for _, s := range []screen{desktop, phone} {
		b.resize(s)
		for name, flow := range map[string]func(*tab, *daemon.Daemon){
			"agent": driveAgent, "calls": filterCalls, "keys": manageKeys, "schedules": manageSchedules, "hostile": writeMarkup,
		} {
			t.Run(s.name+"/"+name, func(t *testing.T) { flow(&tab{t, b.ctx, b.base, s}, d) })
		}
	}
	b.resize(desktop)
	t.Run("live", func(t *testing.T) { keepPlace(&tab{t, b.ctx, b.base, desktop}, d) })
	for _, c := range slices.Concat(tapCases, agentCases, accountCases, browsingCases, scheduleCases) {
		t.Run(c.name, func(t *testing.T) {
			b := &tab{T: t, ctx: b.ctx, base: b.base}
			b.resize(c.screen)
			c.run(b, d)
		})
	}
}

// A pageCase is one behaviour. The cases share a browser and a daemon, which are slow to start.
type pageCase struct {
	name   string
	screen screen
	run    func(*tab, *daemon.Daemon)
}

func (b *tab) start(prompt string) (id string) {
	b.Helper()
	b.visit("/")
	b.click("a", "New agent")
	b.until(`location.pathname == "/agents/new"`)
	b.fill("prompt", prompt)
	b.fill("budget", "5")
	b.click("button", "Start agent")
	b.see("#log", "")
	return eval[string](b, `location.pathname.split("/")[2]`)
}

func (b *tab) prompt(text, button string) {
	b.Helper()
	b.fill("prompt", text)
	b.click("#composer button", button)
	b.until(`document.querySelector("#prompt").value == ""`)
}

func (b *tab) menu(item string) {
	b.Helper()
	b.click("summary", "More")
	b.click(".menu button", item)
}

// endless keeps the simulated agent at work until it is stopped.
const endless = "work until the user says so"

func driveAgent(b *tab, _ *daemon.Daemon) {
	b.start("Drop the unused tables")
	b.see("#state", "Needs your permission")
	b.click(".request .primary", "Allow")
	b.see("#log", "Shell: allowed by you")
	b.see("#state", "Finished")

	b.prompt("end with max_tokens", "Send")
	b.see("#state", "Cut off at max tokens")
	b.click(".footer button", "Continue")
	b.see("#state", "Finished")
	b.miss(".footer button", "Continue")

	b.prompt(endless, "Send")
	b.prompt("in the queue", "Queue")
	b.see(".queued", "in the queue")
	b.click("#stop button", "Stop")
	b.see("#state", "Stopped by you")
	b.see("#log .prompt", "in the queue")

	b.prompt(endless, "Send")
	b.prompt("this instead", "Replace")
	b.see(".footer.stopped", "replace")
	b.see("#state", "Finished")

	b.prompt(endless, "Send")
	b.see("#state", "Running")
	b.menu("Reload")
	b.see(".footer button", "Continue")
	b.menu("Rewind")
	b.see(".rewound .footer", "rewound")
	b.miss(".footer button", "Continue")

	b.menu("Archive")
	b.until(`location.pathname == "/"`)
	b.click(".tabs a", "Archived")
	b.until(`location.search == "?archived=1"`)
	b.click(".agent", "Drop the unused tables")
	b.see(".facts", "Archived")
	b.menu("Delete")
	b.until(`location.pathname == "/"`)
	b.visit("/?archived=1")
	b.see("#roster", "Nothing archived")

	b.visit("/agents/new")
	b.fill("prompt", "kept")
	b.fill("cwd", "not/absolute")
	b.click("button", "Start agent")
	b.see("form .error", "not the absolute path")
	b.until(`document.querySelector("[name=prompt]").value == "kept"`)
}

func filterCalls(b *tab, _ *daemon.Daemon) {
	b.visit("/calls")
	newest := eval[string](b, `document.querySelector("#list tbody tr").id`)
	b.until(`document.querySelector("#list tbody tr").id > %q`, newest)
	b.click(".pager a", "Earlier")
	b.until(`location.search.includes("before=") && document.querySelector("#list tbody tr").id < %q`, newest)

	b.click(".legend a", "Cut off")
	b.until(`location.search == "?reason=cut_off"`)
	b.fill("model", "sim-small")
	b.click("button", "Filter")
	b.until(`location.search == "?reason=cut_off&model=sim-small"`)
	b.until(`[...document.querySelectorAll("#list tbody tr")].every(r => r.querySelector(".cut_off") && r.cells[2].textContent == "sim-small")`)
	b.until(`document.querySelector(".bars .cut_off").getBBox().height > 0 && document.querySelector(".bars .finished").getBBox().height == 0`)
	b.click(".tabs a", "key")
	b.see("#slices", "sim-ci")
	b.click("#list a", "Cut off")
	b.see("h2", "Attempts")
	b.visit("/calls?key=nobody")
	b.see("h2", "No calls match")
}

func (b *tab) makeKey(name, budget string) {
	b.Helper()
	b.visit("/keys")
	b.click("button", "New key")
	b.fill("name", name)
	b.fill("budget", budget)
	b.click("button", "Create key")
}

func (b *tab) status(key string) int {
	req, err := http.NewRequestWithContext(b.Context(), http.MethodGet, b.base+"/v1/models", nil)
	b.must(err)
	req.Header.Set("Authorization", "Bearer "+key)
	resp, err := http.DefaultClient.Do(req)
	b.must(err)
	resp.Body.Close()
	return resp.StatusCode
}

func manageKeys(b *tab, _ *daemon.Daemon) {
	b.makeKey("laptop", "lots")
	b.see("dialog .error", "budget")
	if b.screen == desktop {
		b.audit("new-key")
	}
	b.fill("budget", "7.50")
	b.click("button", "Create key")
	b.see("output", "")
	key := eval[string](b, `document.querySelector("output").textContent`)
	b.click("button", "Done")
	b.until(`!document.body.innerHTML.includes(%q)`, key)
	b.see("[id='key laptop']", "$7.50")
	if got := b.status(key); got != http.StatusOK {
		b.Errorf("the new key gets %d", got)
	}
	b.click("[id='key laptop'] button", "Revoke")
	b.miss("tr", "laptop")
	if got := b.status(key); got != http.StatusUnauthorized {
		b.Errorf("the revoked key gets %d", got)
	}
}

func manageSchedules(b *tab, _ *daemon.Daemon) {
	b.visit("/schedules")
	b.click("a", "New schedule")
	b.fill("name", "standup")
	b.fill("when", "30 9 1 1 *")
	b.fill("prompt", "end with refusal")
	b.click("button", "Create schedule")
	b.see("dd", "30 9 1 1 * Asia/Kat")
	b.see("dd", "09:30")
	b.click("button", "Run now")
	b.see("#runs .cut_off", "")
	b.click("button", "Pause")
	b.see(".chip", "Paused")
	if b.screen == desktop {
		b.audit("schedule")
	}
	b.click("button", "Resume")
	b.miss(".chip", "Paused")
	b.click("button", "Delete")
	b.see("h1", "Schedules")
	b.miss("tr", "standup")

	b.start("Keep the changelog")
	b.click("summary", "More")
	b.click(".menu a", "on a schedule")
	b.fill("when", "@yearly")
	b.fill("prompt", "anything new?")
	if b.screen == desktop {
		b.audit("schedule-to")
	}
	b.click("button", "Create schedule")
	b.click("button", "Run now")
	b.see("#runs .finished", "")
	b.click("dd a", "Keep the changelog")
	b.see("#log .prompt", "anything new?")
}

const (
	markup  = `"><img src=x onerror=alert(1)><script>alert(2)</script>`
	hostile = markup + " \x1b[31mred\x1b]8;;x\a \u202eevil\n\n<iframe src=/keys></iframe>\n\n" +
		"![pixel](http://127.0.0.1:1/p.png) [run](javascript:alert(3)) [out](/signout) [fine](https://example.com/a)"
)

func writeMarkup(b *tab, d *daemon.Daemon) {
	harmless := func() {
		b.Helper()
		b.until(`!document.querySelector("body :is(img, script, iframe, [onerror])") && !/[\x1b\x07\u202e]/.test(document.documentElement.outerHTML)`)
	}
	var started struct{ Agent string }
	d.JSON(b, &started, "run", "--agent", "simulated", "--cwd", d.Home, hostile)
	b.visit("/agents/" + started.Agent)
	b.prompt(markup+" again", "Send") // this one arrives by the stream
	b.see(".prose", markup+" again")
	eval[bool](b, `document.querySelectorAll(".tool").forEach(e => e.open = true); true`)
	for _, place := range []string{"h1", ".prompt", ".tool .output", ".prose"} {
		b.see(place, markup+" ␛[31mred")
	}
	harmless()
	if links := eval[string](b, `[...document.querySelectorAll(".prose a")].map(a => a.href).join()`); links != "http://127.0.0.1:1/p.png,https://example.com/a" {
		b.Errorf("the answer links to %s", links)
	}

	b.makeKey("\x1b[31mred", "")
	b.see("dialog .error", "name")
	b.makeKey(markup, "")
	b.click("button", "Done")
	harmless()
	b.click("#keys a", markup)
	b.see("h1", markup)
	harmless()
	b.click("dd a", "Its calls")
	b.until(`document.querySelector("[name=key]").value == %q`, markup)
	harmless()
	b.visit("/keys")
	b.click("#keys tr:first-child button", "Revoke")
	b.miss("tr", markup)
}

// keepPlace sends prompts from elsewhere while a person reads and types.
func keepPlace(b *tab, d *daemon.Daemon) {
	id := b.start("turn zero")
	b.see("#state", "Finished")
	for range 20 {
		d.Run(b, "send", id, "one more")
	}
	b.until(`document.querySelectorAll(".footer").length == 21 && document.querySelectorAll("#log .prompt").length == 21`)
	const atEnd = `(s => s.scrollTop > 0 && s.scrollHeight - s.scrollTop - s.clientHeight < 2)(document.querySelector("#scroll"))`
	b.until(atEnd)

	b.resize(phone) // where the same text is taller
	b.until(atEnd)
	b.resize(desktop)

	b.click(".footer summary", "Why")
	b.fill("prompt", "half a thou")
	eval[int](b, `document.querySelector("#prompt").setSelectionRange(4, 4); document.querySelector("#scroll").scrollTop = 300`)
	d.Run(b, "send", id, "from the terminal")
	b.until(`document.querySelectorAll(".footer").length == 22`)
	if got := eval[string](b, `{ const e = document.activeElement;
		[e.value, e.selectionStart, document.querySelector("#scroll").scrollTop, document.querySelectorAll("details[open]").length].join() }`); got != "half a thou,4,300,1" {
		b.Errorf("after an update, the draft, caret, scroll and open details are %s", got)
	}

	b.visit("/agents/" + id)
	b.until(atEnd + ` && document.querySelector("#prompt").value == "half a thou"`)
	b.miss("#log", "turn zero")
	b.click("#earlier a", "Show earlier")
	b.see("#log", "turn zero")
	d.Run(b, "send", id, "the last")
	b.until(`document.querySelectorAll(".footer").length == 23 && document.querySelectorAll("#log .prompt").length == 23`)
}
