package manual

// A setting is what a page takes for granted, and what it promises.
type setting struct {
	// before and after are shell commands around the page's own.
	before, after string
	// fill has pairs of a text in the page, and what the reader types for it.
	fill []string
}

const (
	merged    = `./test.sh && [[ $(git log --oneline | wc -l) -gt 1 ]]`
	aCall     = `finis ask --model claude-haiku-4-5 Hello.`
	reloading = ` >"$FINIS_HOME/finis.yaml"; finis config reload`
)

var settings = map[string]setting{
	"README.md": {
		before: aCall,
		fill:   []string{"go run ./cmd/finis", "finis"},
		after:  merged,
	},
	"getting-started.md": {
		fill: []string{
			"ANTHROPIC_API_KEY=…", "ANTHROPIC_API_KEY=$ANTHROPIC_API_KEY",
			"finis run", "exits 5 finis run", // the check fails, so that there is a next step to take
		},
		after: merged,
	},
	"commands.md": {before: aCall},
	"connect.md":  {before: `echo 'models: {fast: {routes: [{provider: anthropic, model: claude-haiku-4-5}]}}'` + reloading},
	"controls.md": {after: `finis wait redis && [[ $(finis inspect redis --json) =~ \"mode\":\ *\"default\" ]]`},
	"litellm.md": {
		before: `cp "$TESTDATA/litellm.yaml" .`,
		fill:   []string{"finis config import", "exits 3 finis config import"},
	},
	"operations.md": {
		fill: []string{
			"postgres://finis@db.internal/finis", `"$POSTGRES"`,
			"# set database: in finis.yaml", `echo "database: $POSTGRES" >"$FINIS_HOME/finis.yaml"`,
		},
		before: aCall,
		after:  `[[ $(finis calls) == *claude-haiku-4-5* ]]`,
	},
	"overnight.md": {after: `[[ $(finis wait tests) == *"check passed"* ]]`},
	"plugins.md":   {before: `echo "$YAML"` + reloading},
	"review.md": {
		before: `for name in auth billing docs; do
			finis run --agent claude --name $name --worktree --mode edits --detach "Add the file fixed."
		done`,
		after: merged + ` && [[ -z $(git branch --list 'finis/*') ]]`,
	},
	"schedules.md": {
		before: `finis run --agent claude --name tests Hello.`,
		after:  `finis schedule run deps && [[ $(finis schedule inspect deps) == *Finished* ]]`,
	},
	"teams.md": {
		fill: []string{"https://finis.example.net", "http://127.0.0.1:7878", "finistoken_…", "$TOKEN"},
	},
}

// passedOver has the beginnings of the commands that are not typed, and why.
var passedOver = map[string]string{
	"./test.sh":                 "it would run this test",
	".ci/run":                   "it would run this test",
	"go test ":                  "it is a long suite",
	"go run -C bench ":          "it is a benchmark",
	"go install ":               "it needs the published module",
	"go get ":                   "it needs the published module",
	"goreleaser ":               "it builds for six platforms",
	"export POSTGRES_PASSWORD=": "it needs Docker",
	"docker ":                   "it needs Docker",
	"kubectl ":                  "it needs a cluster",
}
