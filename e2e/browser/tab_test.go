// Package browser tests the dashboard in Chromium. With FINIS_TEST_SCREENSHOTS
// set to a folder, it keeps a picture of each page that it audits.
package browser

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/testenv"
)

func TestMain(m *testing.M) {
	defer dbtest.Stop()
	daemon.Main(m)
}

// zone is the viewer's: far from the daemon's, and not a whole number of hours.
const zone = "Asia/Kathmandu"

type screen struct {
	name          string
	width, height int64
}

var (
	desktop = screen{"desktop", 1280, 800}
	phone   = screen{"phone", 390, 780}
)

// offline is [daemon.Offline] for a test that needs Chromium and axe.
func offline(t *testing.T) bool {
	testenv.System(t, "chromium")
	testenv.Tool(t, axePath)
	return daemon.Offline(t)
}

const axePath = "axe/node_modules/axe-core/axe.min.js"

const pageTimeout = 40 * time.Second

// A tab fails its test on a script's exception, a breach of the content
// security policy, or an alert. It agrees to every confirmation.
type tab struct {
	*testing.T
	ctx    context.Context
	base   string
	screen screen
}

func newTab(t *testing.T, base string) *tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.System(t, "chromium")), chromedp.NoInheritEnv, chromedp.Env(testenv.Env(t)...), chromedp.DisableGPU)
	for _, flag := range []string{"disable-quic", "disable-component-update"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stop := context.WithTimeout(context.Background(), 15*time.Minute)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	b := &tab{T: t, ctx: ctx, base: base}
	b.must(chromedp.Listen(ctx, func(event any) {
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			t.Errorf("the script failed: %s %+v", e.ExceptionDetails.Text, e.ExceptionDetails.Exception)
		case *log.EventEntryAdded:
			if strings.Contains(e.Entry.Text, "Content Security Policy") {
				t.Errorf("the page broke its policy: %s", e.Entry.Text)
			}
		case *page.EventJavascriptDialogOpening:
			if e.Type != page.DialogTypeConfirm {
				t.Errorf("a script from a text ran: %s", e.Message)
			}
			go chromedp.Call(ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true}) //nolint:errcheck // a wait then fails
		}
	}))
	_, err := chromedp.Call(ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: zone})
	b.must(err)
	b.resize(desktop)
	return b
}

func (b *tab) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	b.must(chromedp.Do(ctx, steps...))
}

func (b *tab) resize(s screen) {
	b.screen = s
	b.do(chromedp.EmulateViewport(s.width, s.height))
}

func (b *tab) visit(path string) {
	b.Helper()
	b.do(chromedp.Navigate(b.base + path))
}

func (b *tab) signIn(link string) {
	b.Helper()
	b.do(chromedp.Navigate(link))
	b.see(".bar", "Sign out")
}

func eval[T any](b *tab, format string, args ...any) T {
	b.Helper()
	v, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
	b.must(err)
	return v
}

// until waits for a condition, across navigations.
func (b *tab) until(format string, args ...any) {
	b.Helper()
	condition := fmt.Sprintf(format, args...)
	for deadline := time.Now().Add(pageTimeout); ; time.Sleep(30 * time.Millisecond) {
		if ok, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState == "complete" && !!(`+condition+`)`)); ok {
			return
		}
		if time.Now().After(deadline) {
			b.Fatalf("gave up waiting for %s; the page says:\n%s", condition, eval[string](b, `document.body.innerText.slice(-1500)`))
		}
	}
}

// find is a script for the last visible element that has a text.
func find(selector, text string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].findLast(e => e.checkVisibility() && e.textContent.includes(%q))`, selector, text)
}

func (b *tab) see(selector, text string) {
	b.Helper()
	b.until("%s", find(selector, text))
}

func (b *tab) miss(selector, text string) {
	b.Helper()
	b.until("!%s", find(selector, text))
}

// aim finds the middle of an element. A live page can move it before the mouse
// gets there, and ignores a click that comes too soon, so the next one counts only if it arrives.
const aim = `(e => {
	if (!e) return null;
	e.scrollIntoView({block: "nearest"});
	window.missed = true;
	window.aiming?.abort();
	window.aiming = new AbortController();
	addEventListener("click", click => {
		window.missed = !e.contains(click.target);
		if (window.missed) click.preventDefault(), click.stopImmediatePropagation();
	}, {capture: true, once: true, signal: window.aiming.signal});
	const r = e.getClientRects()[0];
	return [r.x + r.width/2, r.y + r.height/2];
})(%s)`

// click uses the mouse, so what is covered or off the screen cannot be clicked.
func (b *tab) click(selector, text string) {
	b.Helper()
	for deadline := time.Now().Add(pageTimeout); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		b.see(selector, text)
		at, _ := chromedp.Run(b.ctx, chromedp.Evaluate[[]float64](fmt.Sprintf(aim, find(selector, text))))
		if len(at) == 0 {
			continue
		}
		b.do(chromedp.MouseClickXY(at[0], at[1]))
		// If the page is gone, the click took it away.
		if missed, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`window.missed === true`)); !missed {
			return
		}
	}
	b.Fatalf("the mouse cannot reach %s with %q", selector, text)
}

func (b *tab) fill(name, text string) {
	b.Helper()
	selector := "[name=" + name + "]"
	b.see(selector, "")
	eval[bool](b, `{ const e = %s; e.focus(); e.select(); document.execCommand("insertText", false, %q) }`, find(selector, ""), text)
}

// lostText lists the cells that are cut off, and on a phone also those that are hidden, and the titles.
const lostText = `[...document.querySelectorAll(
	"table.card td, table.card td *, dd, .bar a" + (%v ? ", h1, .agent > *" : ""))]
	.filter(e => e.textContent.trim() && e.closest("table, dl, header, .agent, main").checkVisibility())
	.filter(e => !e.checkVisibility() || e.getBoundingClientRect().right > innerWidth ||
		getComputedStyle(e).overflowX != "visible" && e.scrollWidth > e.clientWidth)
	.map(e => e.textContent.trim())`

// audit has axe check the page as it stands, in light and dark, at both widths.
func (b *tab) audit(name string) {
	b.Helper()
	axe, err := os.ReadFile(testenv.Tool(b, axePath))
	b.must(err)
	eval[bool](b, "%s\n;true", axe)
	defer b.resize(b.screen)
	for _, s := range []screen{desktop, phone} {
		b.resize(s)
		for _, scheme := range []string{"dark", "light"} {
			_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
			})
			b.must(err)
			where := name + "-" + s.name + "-" + scheme
			if dir := os.Getenv("FINIS_TEST_SCREENSHOTS"); dir != "" {
				png, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
				b.must(err)
				b.must(os.WriteFile(filepath.Join(dir, where+".png"), png, 0o600))
			}
			for _, fault := range eval[[]string](b, `axe.run({preload: false, resultTypes: ["violations"]}).then(r => r.violations
				.filter(v => ["serious", "critical"].includes(v.impact)).map(v => v.id + ": " + v.nodes[0].html + v.nodes[0].failureSummary))`) {
				b.Errorf("%s: %s", where, fault)
			}
			if eval[bool](b, `[...document.querySelectorAll("html, main, #scroll, #roster")].some(e => e.scrollWidth > e.clientWidth)`) {
				b.Errorf("%s scrolls sideways", where)
			}
			if lost := eval[[]string](b, lostText, s == phone); len(lost) > 0 {
				b.Errorf("%s cuts off or hides %q", where, lost)
			}
		}
	}
}

// demoProcess is the last demo that was started.
var demoProcess *os.Process

// demo runs `finis demo` and signs in to it. When the test ends, it must stop and leave nothing.
func demo(t *testing.T) (*tab, *daemon.Daemon) {
	temp := t.TempDir()
	d := &daemon.Daemon{Env: append(testenv.Env(t), "TMPDIR="+temp)}
	cmd := d.Command(t, "demo")
	cmd.Stderr = os.Stderr
	out, err := cmd.StdoutPipe()
	if err != nil || cmd.Start() != nil {
		t.Fatal("cannot start the demo")
	}
	demoProcess = cmd.Process
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGINT)
		_, _ = io.Copy(io.Discard, out)
		err := cmd.Wait()
		if left, _ := os.ReadDir(temp); err != nil || len(left) > 0 {
			t.Errorf("the demo ended with %v, and left %v", err, left)
		}
	})
	var said string
	for lines := bufio.NewScanner(out); !strings.Contains(said, "Ctrl-C") && lines.Scan(); {
		said += lines.Text() + "\n"
	}
	m := regexp.MustCompile(`(?s)simulated.*((http://[\d.:]+)/signin#\w+).*FINIS_HOME='(.*)'`).FindStringSubmatch(said)
	if m == nil {
		t.Fatalf("the demo said:\n%s", said)
	}
	d.URL, d.Home, d.Env = m[2], m[3], append(d.Env, "FINIS_HOME="+m[3])
	b := newTab(t, d.URL)
	b.signIn(m[1])
	return b, d
}
