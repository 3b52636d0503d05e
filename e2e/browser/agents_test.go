package browser

import (
	"os"
	"path/filepath"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/end"
)

var agentCases = []pageCase{
	{"agents/not enough budget", phone, raiseBudget},
	{"agents/one that cannot compact or rewind", desktop, offerOnlyWhatItCan},
	{"agents/a stopped queued turn", desktop, offerNoRewindOfAQueuedTurn},
	{"agents/a rewind from elsewhere", desktop, followARewind},
	{"agents/an archived and a deleted parent", desktop, loseAParent},
	{"agents/what was kept of a worktree", desktop, sayWhatWasKept},
	{"agents/what always grants", phone, sayWhatAlwaysGrants},
	{"agents/under a team, with an image", desktop, startUnderATeam},
	{"agents/steering, and a reason to deny", phone, steerAndDeny},
	{"agents/a question", phone, answerAQuestion},
	{"agents/a failed check and a hand-over", desktop, showCheckAndHandOver},
}

// open starts a simulated agent, with more flags of `finis run`, and goes to its page.
func (b *tab) open(d *daemon.Daemon, prompt string, flags ...string) (id string) {
	b.Helper()
	var started struct{ Agent string }
	args := append([]string{"run", "--agent", "simulated", "--cwd", d.Home, "--detach", prompt}, flags...)
	d.JSON(b, &started, args...)
	b.visit("/agents/" + started.Agent)
	return started.Agent
}

func (b *tab) expectNone(selector, text string) {
	b.Helper()
	if eval[bool](b, `[...document.querySelectorAll(%q)].some(e => e.textContent.includes(%q))`, selector, text) {
		b.Errorf("the page has a %s with %q", selector, text)
	}
}

func raiseBudget(b *tab, d *daemon.Daemon) {
	b.open(d, "hello", "--budget", "0.001", "--model", "sim-large")
	b.see(".footer button", "Raise budget")
	b.expectNone("button", "Try again")
	b.audit("budget")
	b.fill("budget", "5")
	b.click(".footer button", "Raise budget")
	b.see("#state", "Finished")
}

func offerOnlyWhatItCan(b *tab, d *daemon.Daemon) {
	var started struct{ Agent string }
	d.JSON(b, &started, "run", "--agent", "simulated-basic", "--cwd", d.Home, "end with context_window")
	b.visit("/agents/" + started.Agent)
	b.see(".footer", "")
	b.expectNone("button", "Compact")
	b.expectNone("button", "Rewind")
	b.menu("another agent")
	b.choose("kind", "simulated")
	b.expectNone("#menu[open]", "")
	b.click("dialog button", "Go on")
	b.see(".prose", "finished the rest")
}

func offerNoRewindOfAQueuedTurn(b *tab, d *daemon.Daemon) {
	id := b.open(d, endless)
	b.see(".prose", "until I am stopped")
	d.Run(b, "send", id, "--detach", "never begun")
	d.Run(b, "stop", id)
	b.until(`document.querySelectorAll(".footer").length == 2`)
	b.expectNone("#log > :has(.prompt) .footer button", "Rewind")
	b.menu("Rewind")
	b.see(".rewound .prompt", endless)
}

func followARewind(b *tab, d *daemon.Daemon) {
	id := b.open(d, "first")
	var first struct{ Turn string }
	d.JSON(b, &first, "wait", id)
	for _, prompt := range []string{"second", "third", "fourth", "end with max_tokens"} {
		d.Run(b, "send", id, prompt)
	}
	b.see(".footer button", "Continue")
	d.Run(b, "rewind", id, "--to", first.Turn)
	b.until(`document.querySelectorAll(".rewound .footer").length == 5`)
	b.expectNone("button", "Continue")
	b.expectNone("button", "Rewind")
	// Those that need someone come first, and then the others, the latest at the top.
	b.until(`[...document.querySelectorAll("#roster .depth0")].findIndex(a => a.ariaCurrent) >
	[...document.querySelectorAll("#roster .depth0")].findLastIndex(a => a.querySelector(".failed"))`)
}

func loseAParent(b *tab, d *daemon.Daemon) {
	parent := b.open(d, "Review the pull request")
	var child string
	daemon.Until(b, "a child", func() bool {
		var agents []struct{ ID, Parent string }
		d.JSON(b, &agents, "ls")
		for _, a := range agents {
			if a.Parent == parent {
				child = a.ID
			}
		}
		return child != ""
	})
	d.Run(b, "archive", parent)
	b.visit("/agents/" + child)
	b.see("#roster a[href$="+parent+"] .chip", "Archived")
	if !eval[bool](b, `!!%s`, find(".prompt a[href$="+parent+"]", "Review the pull request")) {
		b.Error("the child's prompt does not name its sender")
	}

	d.Run(b, "archive", parent, "--delete")
	b.click("summary", "More")
	b.see(".menu dd", parent+" (deleted)")
	b.expectNone("a[href$="+parent+"]", "")
}

func sayWhatWasKept(b *tab, d *daemon.Daemon) {
	withWork := func() (id, file string) {
		var started struct{ Agent string }
		d.JSON(b, &started, "run", "--agent", "simulated", "--cwd", newRepository(b.T), "--worktree", "hello")
		file = filepath.Join(d.Home, "worktrees", started.Agent, "notes.txt")
		b.must(os.WriteFile(file, []byte("unsaved"), 0o600))
		b.visit("/agents/" + started.Agent)
		return started.Agent, file
	}

	id, file := withWork()
	d.Run(b, "archive", id)
	b.see("#remains", "is kept")
	b.must(os.Remove(file))
	d.Run(b, "archive", id)
	b.see("#remains", "have been removed")
	b.expectNone("button", "clear up")

	// The page's stream hears that the agent is gone before the answer to Delete arrives.
	withWork()
	eval[bool](b, `{
	const send = fetch;
	let heard;
	const gone = new Promise(resolve => heard = resolve);
	window.fetch = async (url, options) => {
		const answer = await send(url, options);
		if (answer.status == 404) setTimeout(heard, 200);
		if (options.method == "POST") await gone;
		return answer;
	};
	true
}`)
	b.menu("Delete")
	b.see("#notice", "Kept its worktree")
}

func sayWhatAlwaysGrants(b *tab, d *daemon.Daemon) {
	b.open(d, "$ make lint\n$ make lint\n$ rm scratch.tmp")
	b.see(".request .always", "run exactly this command")
	b.click(".request button", "Always allow")
	b.see(".request", "rm scratch.tmp")
	b.click(".request button", "Deny")
	b.see("#state", "Finished")
}

func (b *tab) pasteImage() {
	eval[bool](b, `new Promise(done => document.createElement("canvas").toBlob(png => {
	const clipboardData = new DataTransfer();
	clipboardData.items.add(new File([png], "a.png", {type: png.type}));
	done(document.activeElement.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true})));
}))`)
}

func startUnderATeam(b *tab, d *daemon.Daemon) {
	d.Run(b, "teams", "create", "tight", "--budget", "0.0001")
	b.visit("/agents/new")
	b.choose("kind", "simulated-basic")
	b.miss("label", "Images")
	b.choose("kind", "simulated")
	b.fill("prompt", "look at this")
	b.pasteImage()
	b.choose("team", "tight")
	b.fill("budget", "5")
	b.audit("new-agent")
	b.click("button", "Start agent")
	b.see(".prompt", "with an image")
	b.see("#state", "budget")
	b.expectNone("button", "Try again")
	if calls := d.Calls(b, "--team", "tight"); len(calls) == 0 || calls[0].Ending.Reason != end.Budget {
		b.Errorf("the team's calls are %+v", calls)
	}
	b.see(".shortfall a", "the team tight")
	b.see(".shortfall button", "go on")
	b.expectNone("button", "Raise budget") // its own is not what is short
	d.Run(b, "teams", "set", "tight", "--budget", "50")
	b.visit(eval[string](b, "location.pathname"))
	b.expectNone("button", "Raise budget") // though its own is now the smaller
	b.click("button", "Go on")
	b.see("#state", "Finished")
}

func steerAndDeny(b *tab, d *daemon.Daemon) {
	id := b.open(d, "$ make clean")
	b.fill("reason", "keep the cache")
	b.click(".request button", "Deny")
	b.see("#log", "denied by you: keep the cache")
	b.see("#state", "Finished")

	b.fill("prompt", "")
	b.pasteImage()
	b.see("#images[data-chosen='1']", "")
	b.prompt(endless, "Send")
	b.see(".prompt", "with an image")
	b.see("#images[data-chosen='0']", "")
	b.see(".prose", "until I am stopped")
	b.audit("running")
	b.prompt("also the docs", "Send now")
	b.see(".steer", "also the docs")
	b.see("#state", "Running")
	d.Run(b, "stop", id)
}

func answerAQuestion(b *tab, d *daemon.Daemon) {
	b.open(d, "Add a queue for emails")
	b.see("#state", "Has a question")
	b.until(`document.querySelector("#roster [aria-current]").textContent.includes("Has a question")`)
	b.expectNone("button", "Allow")
	b.until(`/^\(\d+\) Add a queue/.test(document.title)`)
	b.audit("question")
	b.click(".request button", "In Redis")
	b.see(".prose", "I will go with: In Redis")
}

func showCheckAndHandOver(b *tab, d *daemon.Daemon) {
	b.open(d, "Make the export tests pass", "--check", "echo FAIL: TestExportEmpty && exit 1")
	b.see(".footer button", "Send the failure back")
	b.click(".tool summary", "Check")
	b.see(".tool pre", "FAIL: TestExportEmpty")
	b.click(".footer summary", "Why")
	b.audit("check")

	var agents []struct {
		ID    string
		Kinds []string
	}
	d.JSON(b, &agents, "ls")
	for _, a := range agents {
		if len(a.Kinds) > 1 {
			b.visit("/agents/" + a.ID)
		}
	}
	b.see(".prose", "finished the rest")
	b.see(".facts", "simulated-basic")
}
