package browser

import (
	"syscall"
	"time"

	"github.com/finis/finis/e2e/daemon"
)

var scheduleCases = []pageCase{
	{"schedules/a run that waits", phone, scheduleARunThatWaits},
	{"schedules/an existing agent", desktop, scheduleAnExistingAgent},
	{"schedules/missed runs", desktop, showMissedRuns},
}

func scheduleARunThatWaits(b *tab, d *daemon.Daemon) {
	b.visit("/schedules/new")
	b.fill("name", "weekly")
	b.fill("when", "7d")
	b.fill("prompt", "$ make release")
	b.fill("timeout", "30m")
	b.choose("mode", "May edit")
	b.click("button", "Create schedule")
	defer d.Run(b, "schedule", "delete", "weekly")
	for _, fact := range []string{"every 7d", "edits", "30m0s for each run"} {
		b.see("dd", fact)
	}
	b.click("button", "Run now")
	b.click("#runs a", "Needs you")
	b.click(".request button", "Deny")
	b.see("#state", "Finished")
}

func scheduleAnExistingAgent(b *tab, d *daemon.Daemon) {
	id := b.open(d, "The one to prompt")
	b.see("#state", "Finished")
	var agents []struct{}
	d.JSON(b, &agents, "ls")
	b.visit("/schedules/new")
	listed := eval[int](b, `document.querySelectorAll("[name=to] optgroup option").length`)
	if listed != len(agents) || listed <= 20 {
		b.Errorf("the form lists %d of %d agents", listed, len(agents))
	}
	b.fill("name", "orphan")
	b.fill("when", "@yearly")
	b.fill("prompt", "anything new?")
	b.choose("to", "The one to prompt")
	b.miss("label", "Folder")
	b.click("button", "Create schedule")
	defer d.Run(b, "schedule", "delete", "orphan")
	b.see("dd a", "The one to prompt")

	d.Run(b, "archive", id, "--delete")
	b.see("#obstacle", "was deleted")
	b.miss("main", "The one to prompt")
	b.miss("button", "Run now")
}

// showMissedRuns pauses the daemon, as a laptop's sleep does.
func showMissedRuns(b *tab, d *daemon.Daemon) {
	id := b.open(d, "Tick")
	d.Run(b, "schedule", "create", "--name", "tick", "--every", "1s", "--to", id, "tock")
	defer d.Run(b, "schedule", "delete", "tick")
	b.must(demoProcess.Signal(syscall.SIGSTOP))
	time.Sleep(3200 * time.Millisecond)
	b.must(demoProcess.Signal(syscall.SIGCONT))
	b.visit("/schedules/tick")
	b.see("#runs", "missed before it")
}
