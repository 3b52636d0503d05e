package browser

import (
	"strings"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/finis/finis/e2e/daemon"
)

var tapCases = []pageCase{
	{"double tap/allow", phone, doubleTapAllow},
	{"double tap/try again", phone, doubleTapTryAgain},
	{"double tap/schedule", phone, doubleTapSchedule},
	{"double tap/menu and link", phone, doubleTapMenuAndLink},
	{"a card that arrives under the finger", phone, tapAsACardArrives},
	{"a card shows a whole diff", phone, showWholeDiff},
}

// A finger taps one spot. Each tap carries its own time, as a touch screen's does,
// so that a slow test machine cannot stretch the gap between two.
type finger struct {
	*tab
	x, y float64
}

// point puts a finger above an element that has been in its place long enough to be seen.
func (b *tab) point(selector, text string) finger {
	b.Helper()
	b.see(selector, text)
	const middle = `(e => {
		e.scrollIntoView({block: "nearest"});
		const r = e.getBoundingClientRect();
		return [r.x + r.width/2, r.y + r.height/2];
	})(%s)`
	for {
		before := eval[[2]float64](b, middle, find(selector, text))
		time.Sleep(600 * time.Millisecond)
		if eval[[2]float64](b, middle, find(selector, text)) == before {
			return finger{b, before[0], before[1]}
		}
	}
}

func (f finger) tap(at time.Time) {
	f.Helper()
	for _, kind := range []input.DispatchMouseEventType{"mousePressed", "mouseReleased"} {
		_, err := chromedp.Call(f.ctx, input.DispatchMouseEvent, input.DispatchMouseEventParams{
			Type: kind, X: f.x, Y: f.y, Button: "left", ClickCount: 1,
			Timestamp: input.TimeSinceEpoch(float64(at.UnixMicro()) / 1e6),
		})
		f.must(err)
	}
}

// doubleTap lets the page answer the first tap, which is the worst case for the second.
func (f finger) doubleTap(answered func()) {
	f.Helper()
	first := time.Now()
	f.tap(first)
	answered()
	f.tap(first.Add(350 * time.Millisecond))
}

func (f finger) isOver(text string) {
	f.Helper()
	f.until(`document.elementFromPoint(%v, %v).textContent.trim() == %q`, f.x, f.y, text)
}

// countPosts has the page count the requests that it sends, which it begins as a tap is handled.
func (b *tab) countPosts() {
	eval[bool](b, `{
		window.posts = 0;
		const send = fetch;
		window.fetch = (url, options) => (window.posts += options?.method == "POST", send(url, options));
		true
	}`)
}

func (b *tab) expectPosts(want int) {
	b.Helper()
	if got := eval[int](b, `window.posts`); got != want {
		b.Errorf("the page sent %d requests, want %d", got, want)
	}
}

// fullTranscript opens an agent whose transcript is taller than the screen.
func (b *tab) fullTranscript(d *daemon.Daemon) (id string) {
	b.Helper()
	var started struct{ Agent string }
	d.JSON(b, &started, "run", "--agent", "simulated", "--cwd", d.Home, "Fill"+strings.Repeat("\n\nthe-screen", 30))
	b.visit("/agents/" + started.Agent)
	b.countPosts()
	return started.Agent
}

func doubleTapAllow(b *tab, d *daemon.Daemon) {
	id := b.fullTranscript(d)
	d.Run(b, "send", id, "--detach", "$ mkdir -p build\n$ rm thesis.txt")
	allow := b.point(".request .primary", "Allow")
	allow.doubleTap(func() {
		b.see(".request", "rm thesis.txt")
		allow.isOver("Allow")
	})
	b.expectPosts(1)
	if said := d.Run(b, "inspect", id).Stdout; !strings.Contains(said, "rm thesis.txt") {
		b.Errorf("the second request is not waiting:\n%s", said)
	}
	b.click(".request button", "Deny")
	b.see("#log", "denied by you")
}

func doubleTapTryAgain(b *tab, d *daemon.Daemon) {
	id := b.fullTranscript(d)
	d.Run(b, "send", id, "end with auth")
	again := b.point(".footer button", "Try again")
	again.doubleTap(func() {
		b.until(`document.querySelectorAll(".footer").length == 3`)
		again.isOver("Try again")
	})
	b.expectPosts(1)
}

func doubleTapSchedule(b *tab, d *daemon.Daemon) {
	d.Run(b, "schedule", "create", "--name", "taps", "--every", "7d", "--agent", "simulated", "--cwd", d.Home, "hello")
	defer d.Run(b, "schedule", "delete", "taps")
	b.visit("/schedules/taps")
	b.countPosts()
	pause := b.point("button", "Pause")
	pause.doubleTap(func() { pause.isOver("Resume") })
	b.expectPosts(1)

	b.point("button", "Run now").doubleTap(func() { b.see("#runs .finished", "") })
	b.expectPosts(2)
}

func doubleTapMenuAndLink(b *tab, d *daemon.Daemon) {
	b.fullTranscript(d)
	b.point("summary", "More").doubleTap(func() { b.see(".menu button", "Reload") })
	b.see(".menu button", "Reload")

	// The second tap lands on the next page.
	b.visit("/")
	b.point("a", "New agent").doubleTap(func() {
		b.until(`location.pathname == "/agents/new"`)
		eval[bool](b, `addEventListener("click", () => window.tapped = true); true`)
	})
	if eval[bool](b, `window.tapped === true`) {
		b.Error("the second tap reached the next page")
	}
}

func tapAsACardArrives(b *tab, d *daemon.Daemon) {
	id := b.fullTranscript(d)
	d.Run(b, "send", id, "--detach", "$ mkdir -p build\n$ rm thesis.txt")
	allow := b.point(".request .primary", "Allow")
	decided := time.Now()
	d.Run(b, "permit", id) // someone at a terminal is quicker
	b.see(".request", "rm thesis.txt")
	allow.isOver("Allow")
	allow.tap(decided)
	b.expectPosts(0)
	d.Run(b, "stop", id)
}

func showWholeDiff(b *tab, d *daemon.Daemon) {
	b.visit("/")
	b.click(".agent", "Stop logging card numbers")
	b.see(".request del", `"card", o.Card`)
	b.see(".request ins", `"order", o.ID)`)
	b.audit("permission-diff")
}
