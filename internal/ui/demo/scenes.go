package demo

import (
	"cmp"
	"slices"
	"strings"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
)

// A scene is what the simulated agent does about a prompt, in this order.
type scene struct {
	prompt   string
	opening  string
	children []string // prompts
	tools    []tool
	asks     []agent.Permission
	question agent.QuestionItem
	// edits gives it a worktree of the demo's project, in which it changes a file.
	edits bool
	// check is the command that judges its work, and handOver gives it an agent to take over at a usage limit.
	check    string
	handOver bool
	closing  string
	// endless makes it work until it is interrupted. Otherwise it ends for a reason, by default end_turn.
	endless bool
	ends    end.Reason
}

type tool struct{ name, input, output string }

const (
	reviewStorage = "Review the storage layer"
	reviewHandler = "Review the HTTP handlers"
)

func chargeSource(logged string) string {
	return "func Charge(o Order) error {\n\tslog.Info(\"charge\", " + logged + ")\n\treturn bank.Take(o)\n}\n"
}

func shell(command string) agent.Permission {
	return agent.Permission{Tool: "Shell", Detail: command, Command: command}
}

var lookAround = []tool{
	{"Search", "rg -l 'func Test' internal", "internal/billing/invoice_test.go\ninternal/store/store_test.go"},
	{"Read", "internal/store/store.go", "package store\n\n// Store keeps orders.\ntype Store struct{ db *sql.DB }"},
}

// scenes are played in this order. [director.direct] does what only a person or finis can.
var scenes = []scene{
	{prompt: "Rebuild the search index", endless: true, ends: end.Shutdown},
	{prompt: "Tidy the imports", endless: true, ends: end.Reload},
	{prompt: "Rename the billing package", endless: true, ends: end.Rewind},
	{prompt: "Rewrite the parser by hand", endless: true, ends: end.User},
	{prompt: "Draft the release notes", endless: true, ends: end.Replace},
	{prompt: "Watch the deploy", ends: end.Provider},
	{prompt: "Explain the cache misses", ends: end.Unknown},
	{prompt: "Load every fixture at once", ends: end.Crashed},
	{prompt: "Chase the flaky test", ends: end.MaxTurns},
	{prompt: "Label the open bugs", ends: end.RateLimit},
	{prompt: "Audit every dependency", ends: end.Budget},
	{prompt: "Summarise a year of logs", ends: end.ContextWindow},
	{prompt: "Bypass the licence check", ends: end.Refusal},
	{prompt: reviewStorage, closing: "The storage layer is sound. One query in `Orders` lacks an index."},
	{prompt: reviewHandler, ends: end.Overloaded},
	{
		prompt:   "Review the pull request",
		opening:  "I will give each half to a child.",
		children: []string{reviewStorage, reviewHandler},
		closing:  "Both are at work. finis will tell me how each one ends.",
	},
	{prompt: "Port the importer to the new API", ends: end.UsageLimit},
	{prompt: "Translate the error messages", ends: end.UsageLimit, handOver: true},
	{prompt: "Make the export tests pass", closing: "Done. All the tests pass now.",
		check: "echo FAIL: TestExportEmpty && exit 1"},
	{prompt: "Add a queue for emails", question: agent.QuestionItem{
		Text: "Where should the queue be kept?", Choices: []string{"In PostgreSQL", "In Redis"},
	}},
	{prompt: "Ship large orders for free", edits: true, closing: "Orders of $50 or more now ship for free."},
	{prompt: "Profile the checkout path", endless: true},
	{prompt: "Drop the unused tables", closing: "Both tables are gone.",
		asks: []agent.Permission{shell("psql shop -c 'DROP TABLE carts_old, coupons_2019'")}},
	{prompt: "Stop logging card numbers", closing: "The log now has only the order's id.", asks: []agent.Permission{{
		Tool: "Edit", Files: []string{"pay/charge.go"},
		Detail: agent.Diff("pay/charge.go",
			chargeSource(`"order", o.ID, "card", o.Card`), chargeSource(`"order", o.ID`)),
	}}},
	{
		prompt:  "Fix the rounding in invoices, and write up what changed",
		ends:    end.MaxTokens,
		opening: "I will start from the failing test.",
		tools: []tool{
			{
				"Shell",
				"go test ./internal/billing",
				"--- FAIL: TestTotal\n    invoice_test.go:41: got 10.01, want 10.00",
			},
			{
				"Read",
				"internal/billing/invoice.go",
				"for _, l := range lines {\n\ttotal += round(l.Price * l.Quantity)\n}",
			},
			{"Edit", "internal/billing/invoice.go", "1 line added, 1 removed"},
			{"Shell", "go test ./internal/billing", "ok  \tshop/internal/billing\t0.21s"},
		},
		closing: "### What changed\n\nEach line was rounded **before** the sum, so long invoices drifted by a cent. `Total` now rounds once:\n\n" +
			"```go\nfor _, l := range lines {\n\ttotal += l.Price * l.Quantity\n}\nreturn round(total)\n```\n\n" +
			"Two things remain:\n\n1. Credit notes have the same fault.\n2. Invoices that were already sent should be",
	},
}

// sceneFor gives a scene only to a conversation's first prompt, so that a next step succeeds.
func sceneFor(t *agent.Turn, first bool) (sc scene) {
	switch i := slices.IndexFunc(scenes, func(sc scene) bool { return sc.prompt == t.Prompt }); {
	case t.Compact:
	case i >= 0 && first:
		sc = scenes[i]
		if sc.opening == "" {
			sc.opening, sc.tools = "I will look at how things stand first.", lookAround
		}
	case strings.Contains(t.Prompt, "cut off by a failure (auth)"): // nobody has signed in meanwhile
		sc.ends = end.Auth
	case strings.Contains(t.Prompt, "Your user did not interrupt you"): // finis's own words, which name no ending
		sc.closing = "I went on from where I stopped, and have finished."
	case strings.HasPrefix(t.Prompt, "[finis]") && first:
		sc.closing = "I have read what the agent before me did, and finished the rest."
	case strings.HasPrefix(t.Prompt, "[finis]"):
		sc.closing = "Noted. I now know how that turn ended, and what to do next."
	default:
		sc = scene{
			tools:   []tool{{"Echo", t.Prompt, t.Prompt}},
			closing: "This answer is simulated. You wrote:\n\n" + t.Prompt,
		}
		for word := range strings.FieldsSeq(t.Prompt) {
			if reason := end.Reason(strings.Trim(word, ".,`")); reason.Known() {
				sc.ends = reason
			}
		}
		for line := range strings.Lines(t.Prompt) {
			if command, ok := strings.CutPrefix(line, "$ "); ok {
				sc.asks = append(sc.asks, shell(strings.TrimSpace(command)))
			}
		}
		// Only a person or finis can stop a turn for these reasons.
		sc.endless = sc.ends.Group() == end.Stopped && sc.ends != end.Provider
		if sc.endless {
			sc.closing += "\n\nI will go on until I am stopped."
		}
	}
	sc.ends = cmp.Or(sc.ends, end.EndTurn)
	return sc
}
