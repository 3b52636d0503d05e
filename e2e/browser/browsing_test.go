package browser

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/internal/base/proc"
	"github.com/finis/finis/money"
)

var browsingCases = []pageCase{
	{"calls/back", desktop, goBackToCalls},
	{"calls/keyboard", desktop, useCallsByKeyboard},
	{"calls/an agent's title in the filter", desktop, filterByTitle},
	{"calls/from a key that has been idle for days", desktop, followAnIdleKey},
	{"calls/tags, teams and waste", phone, divideSpend},
	{"routes/a dated name that fails", phone, showFailingName},
	{"routes/find by provider", desktop, findRoutesByProvider},
	{"agents/allow is near for a keyboard", desktop, reachAllowByKeyboard},
	{"agents/the list shows the open one", desktop, findTheOpenAgentInTheList},
	{"agents/a lost reply", phone, loseTheReplyToSend},
	{"agents/a folder under the home", desktop, startUnderTheHome},
	{"agents/signing in from an address", desktop, signInFromAnAgent},
	{"phone/a long request", phone, openALongRequest},
	{"phone/words stay whole in a table", phone, keepWordsWhole},
	{"phone/a title has room beside three buttons", phone, leaveRoomForTheTitle},
	{"phone/the navigation fits", screen{"small", 320, 568}, fitTheNavigation},
}

func (b *tab) press(keys ...string) {
	b.Helper()
	b.do(chromedp.KeyEvent(strings.Join(keys, "")))
}

func goBackToCalls(b *tab, _ *daemon.Daemon) {
	b.visit("/calls")
	b.fill("key", "sim-ci")
	b.click("button", "Filter")
	b.until(`location.search == "?key=sim-ci"`)
	eval[bool](b, `history.back(); true`)
	b.until(`location.search == "" && document.querySelector("[name=key]").value == ""`)

	eval[bool](b, `scrollTo(0, 700); true`)
	b.visit("/keys")
	eval[bool](b, `history.back(); true`)
	b.until(`location.pathname == "/calls" && scrollY > 500`)
}

func useCallsByKeyboard(b *tab, _ *daemon.Daemon) {
	b.visit("/calls")
	b.press(kb.PageDown)
	b.until(`scrollY > 300`)

	eval[bool](b, `document.querySelector("[name=reason]").focus(); window.samePage = true`)
	b.press(kb.ArrowDown, kb.ArrowDown)
	b.until(`window.samePage && document.activeElement.selectedIndex == 2`)
	if eval[bool](b, `!!document.querySelector("main [title]")`) {
		b.Error("a figure is shown only to a mouse")
	}
}

func filterByTitle(b *tab, _ *daemon.Daemon) {
	b.visit("/calls")
	b.fill("key", "fix the rounding")
	b.click("button", "Filter")
	b.until(`location.search.includes("rounding")`)
	b.see("#list", "Fix the rounding in invoices")
	b.miss("#list", "sim-ci")

	b.visit("/calls?key=review")
	b.click(".guess", "Review the storage layer")
	b.see("#list", "Review the storage layer")
}

func followAnIdleKey(b *tab, _ *daemon.Daemon) {
	b.visit("/keys")
	b.click("#keys a", "sim-backfill")
	b.click("#facts a", "Its calls")
	b.see(".tabs [aria-current]", "7 days")
	b.see("#list", "sim-backfill")
}

func divideSpend(b *tab, d *daemon.Daemon) {
	b.visit("/calls")
	b.click("summary", "More filters")
	b.fill("team", "sim-support")
	b.click("button", "Filter")
	b.until(`location.search == "?team=sim-support"`)
	b.click(".tabs a", "7 days")
	b.click(".tabs a", "project")
	b.click("#slices a", "checkout")
	b.until(`location.search.includes("tag=")`)

	var rows []struct {
		Cost  money.USD `json:"cost_usd"`
		Waste struct {
			CutOff money.USD `json:"cut_off_usd"`
		}
	}
	d.JSON(b, &rows, "usage", "--by", "team", "--team", "sim-support", "--tag", "project=checkout", "--since", "7d")
	b.see("#summary dd", rows[0].Cost.Display())
	b.see("#waste dd", rows[0].Waste.CutOff.Display())
	b.audit("calls-filtered")
	b.click("#list a", "")
	b.see("dd", "project=checkout")
	b.see("#attempts", "req_sim")
}

func showFailingName(b *tab, d *daemon.Daemon) {
	const name = "sim-east/large-20270101"
	d.Run(b, "ask", "--model", name, "--max-tokens", "100", "rate_limit")
	b.visit("/routes")
	b.see("#routes tr:has(.failed)", name)
	b.click("#routes a", name)
	b.see("#list .failed", "")
	b.audit("calls-of-route")
}

func findRoutesByProvider(b *tab, _ *daemon.Daemon) {
	b.visit("/routes?find=sim-west")
	b.see("#routes", "sim-small")
	b.miss("#routes", "sim-plan")
}

func reachAllowByKeyboard(b *tab, d *daemon.Daemon) {
	id := b.open(d, "$ make")
	b.see(".request", "make")
	b.press(kb.Tab, kb.Enter)
	b.press(kb.Tab, kb.Tab, kb.Tab, kb.Tab) // past the reason, Deny and Always allow
	b.until(`document.activeElement.value == "allow"`)
	d.Run(b, "stop", id)
}

func findTheOpenAgentInTheList(b *tab, _ *daemon.Daemon) {
	b.visit("/")
	eval[int](b, `document.querySelector("#roster").scrollTop = 0`)
	b.visit(eval[string](b, `[...document.querySelectorAll("#roster .agent")].at(-1).pathname`))
	if !eval[bool](b, `document.querySelector("#roster [aria-current]").getBoundingClientRect().top < innerHeight`) {
		b.Error("the open agent is out of sight")
	}
}

func loseTheReplyToSend(b *tab, d *daemon.Daemon) {
	id := b.open(d, "first")
	b.see("#state", "Finished")
	eval[bool](b, `{
	const send = fetch;
	window.fetch = async (...request) => {
		window.fetch = send;
		await send(...request);
		throw new TypeError("the network went away");
	};
	true
}`)
	b.fill("prompt", "deploy it")
	b.click("#send", "")
	b.see("#toast", "No answer")

	b.visit("/agents/" + id) // the draft outlives a reload, and so must what marks it as sent
	b.click("#send", "")
	b.see("#notice", "did not do it again")
	b.until(`document.querySelector("#prompt").value == ""`)
	var agent struct{ Turns []struct{} }
	d.JSON(b, &agent, "inspect", id)
	if len(agent.Turns) != 2 {
		b.Errorf("the agent has %d turns", len(agent.Turns))
	}
}

func startUnderTheHome(b *tab, d *daemon.Daemon) {
	project := filepath.Join(proc.Getenv(d.Env, "HOME"), "proj")
	b.must(os.MkdirAll(project, 0o700))
	b.visit("/agents/new")
	b.fill("prompt", "hello")
	b.fill("cwd", "~/proj")
	b.click("button", "Start agent")
	b.click("summary", "More")
	b.see(".menu dd", project)
}

func signInFromAnAgent(b *tab, d *daemon.Daemon) {
	id := b.open(d, "wait for me")
	b.click("button", "Sign out")
	b.until(`location.pathname == "/signin"`)
	b.visit("/agents/" + id)
	b.fill("link", strings.TrimSpace(d.Run(b, "open", "--print").Stdout))
	b.click("button", "Sign in")
	b.see("h1", "wait for me")
}

func openALongRequest(b *tab, d *daemon.Daemon) {
	id := b.open(d, "hello")
	b.see("#state", "Finished")
	d.Run(b, "send", id, "--detach", "$ echo "+strings.Repeat("a-long-argument-and-more/", 200)+" > the-end")
	b.see(".request", "> the-end")
	const toolInSight = `(e =>
(r => e.contains(document.elementFromPoint(r.x + 9, r.y + 9)))(e.getBoundingClientRect()))(
	document.querySelector(".request .status"))`
	b.until(toolInSight)
	b.visit("/agents/" + id)
	b.until(toolInSight)
	b.click(".request button", "Deny")
	b.see("#state", "Finished")
}

func keepWordsWhole(b *tab, d *daemon.Daemon) {
	row := strings.Repeat("| authentication ", 6) + "|\n"
	b.open(d, "A table\n\n"+row+strings.Repeat("|-", 6)+"|\n"+row)
	b.see("#state", "Finished")
	b.until(`[...document.querySelectorAll(".prose td")].filter(cell => {
	const text = new Range();
	text.selectNodeContents(cell);
	return text.getClientRects().length == 1;
}).length == 6`)
	b.until(`(e => e.scrollWidth == e.clientWidth)(document.querySelector("#scroll"))`)
}

func leaveRoomForTheTitle(b *tab, d *daemon.Daemon) {
	d.Run(b, "run", "--agent", "simulated", "--name", "roomy", "--cwd", newRepository(b.T), "--worktree", "--detach", endless)
	defer d.Run(b, "archive", "roomy", "--discard")
	b.visit("/agents/roomy")
	b.see("#changes", "")
	b.see("#stop", "")
	if width := eval[int](b, `document.querySelector("h1").clientWidth`); width < 250 {
		b.Errorf("the title has %d pixels", width)
	}
}

func fitTheNavigation(b *tab, _ *daemon.Daemon) {
	for _, path := range []string{"/", "/calls", "/keys", "/routes", "/schedules/new"} {
		b.visit(path)
		if eval[bool](b, `(e => e.scrollWidth > e.clientWidth)(document.documentElement)`) {
			b.Errorf("%s scrolls sideways", path)
		}
	}
}
