package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/go-json-experiment/json"

	"github.com/finis/finis/internal/agents/worktree"
	"github.com/finis/finis/internal/base/sqldb"
)

// An agent's name is either given, or made from its first prompt. A given one is
// in its Spec. A made one is content, so like the transcript it stays on the
// agent's own host, and out of the database, of hooks and of its branch's name.

// validName takes milliseconds to compile, which commands that name no agent must not pay.
var validName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[\pL\pN][\pL\pN_-]*(\.[\pL\pN_-]+)*$`)
})

// maxName is the length of the longest name, in bytes.
const maxName = 64

func checkName(name string) error {
	lower := strings.ToLower(name)
	isLikeID := slices.ContainsFunc([]string{AgentPrefix, TurnPrefix, "call_"}, func(prefix string) bool {
		return strings.HasPrefix(lower, prefix)
	})
	switch {
	case name == "":
	case !validName().MatchString(name) || len(name) > maxName || strings.HasSuffix(lower, ".lock"):
		return fmt.Errorf("%w: a name has up to %d letters, digits, hyphens, underscores and dots, like fix-login",
			ErrInvalid, maxName)
	case isLikeID:
		return fmt.Errorf("%w: a name cannot begin like an id", ErrInvalid)
	}
	return nil
}

var fillerWords = strings.Fields(`a an and are at be can could do for from i in into is it me my of on our please
	so that the then this to we with would you your`)

// nameFrom returns the first few telling words of a prompt.
func nameFrom(prompt string) string {
	const mostWords, longestWord, longest = 3, 14, 24
	isSeparator := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	var words []string
	for word := range strings.FieldsFuncSeq(strings.ToLower(head(prompt, 400)), isSeparator) {
		letters := []rune(word)
		if len(letters) > longestWord && strings.ContainsFunc(word, unicode.IsDigit) {
			continue // it may be a key
		}
		word = string(letters[:min(len(letters), longestWord)])
		if slices.Contains(fillerWords, word) {
			continue
		}
		if len(words) == mostWords || len(words) > 0 && len(strings.Join(words, "-")+word) >= longest {
			break
		}
		words = append(words, word)
	}
	return cmp.Or(strings.Join(words, "-"), "task")
}

// madeNames keeps each made name as an empty file called ID.NAME, so that one read of a folder gives them all.
type madeNames struct {
	dir string
	// mu is held from the choice of a name until it is stored.
	mu sync.Mutex
}

// all returns the names by id. Without them, agents go by their ids.
func (n *madeNames) all() map[string]string {
	entries, _ := os.ReadDir(n.dir)
	names := make(map[string]string, len(entries))
	for _, entry := range entries {
		id, name, _ := strings.Cut(entry.Name(), ".")
		names[id] = name
	}
	return names
}

func (n *madeNames) put(id, name string) error {
	if err := os.MkdirAll(n.dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(n.dir, id+"."+name), nil, 0o600)
}

func (n *madeNames) remove(id string) error {
	name, known := n.all()[id]
	if !known {
		return nil
	}
	if err := os.Remove(filepath.Join(n.dir, id+"."+name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// idsByName returns the archived agents under one, or the others, by their names in lower case.
// Of archived agents with one name, it has the most recent.
func (s *Supervisor) idsByName(ctx context.Context, under string, archived bool) (map[string]string, error) {
	const query = `SELECT id, record FROM agents WHERE archived = ? AND lineage LIKE ? ESCAPE '!' ORDER BY updated_at`
	made := s.names.all()
	ids := map[string]string{}
	err := s.store.db.Query(ctx, query, flag(archived), tree(under)).Each(func(r sqldb.Row) error {
		var id string
		var record []byte
		if err := r.Scan(&id, &record); err != nil {
			return err
		}
		var given struct {
			Name string `json:"name"`
		}
		err := json.Unmarshal(record, &given)
		ids[strings.ToLower(cmp.Or(given.Name, made[id]))] = id
		return err
	})
	return ids, err
}

// name gives a new agent a name that no other has, and calls store while that is still so.
// A name that is taken gets a number, unless a person asked for it just now.
func (s *Supervisor) name(ctx context.Context, rec *agentRecord, p Prompt, store func() error) error {
	s.names.mu.Lock()
	defer s.names.mu.Unlock()
	inUse, err := s.idsByName(ctx, "", false)
	if err != nil {
		return err
	}
	if rec.Name != "" && inUse[strings.ToLower(rec.Name)] != "" && !p.Scheduled {
		return refuse("another agent is called %s; archive it, or choose another name", rec.Name).err
	}
	wanted := cmp.Or(rec.Name, nameFrom(p.Text))
	name := wanted
	for n := 2; inUse[strings.ToLower(name)] != ""; n++ {
		name = fmt.Sprint(wanted, "-", n)
	}
	if rec.Name == "" {
		if err := store(); err != nil {
			return err
		}
		return s.names.put(rec.ID, name)
	}
	rec.Name = name
	if rec.Checkout != nil {
		if err := s.git().NameBranch(ctx, rec.Checkout, name); err != nil {
			return err
		}
		if err := s.freeBranchName(ctx, *rec.Checkout); err != nil {
			return err
		}
	}
	return store()
}

// freeBranchName takes a new branch's name away from the archived agents whose deleted branch
// had it. To merge or discard one of those would otherwise act on the new agent's work.
func (s *Supervisor) freeBranchName(ctx context.Context, w worktree.Worktree) error {
	archived, err := s.store.agents(ctx, `archived = 1 AND host = ?`, s.cfg.Host)
	for _, old := range archived {
		if old.Checkout != nil && old.Checkout.Repo == w.Repo && old.Checkout.Branch == w.Branch {
			err = errors.Join(err, s.ask(ctx, old.ID, giveUpBranchName{}).err)
		}
	}
	return err
}

type giveUpBranchName struct{}

func (giveUpBranchName) run(a *actor) outcome {
	checkout := *a.rec.Checkout
	checkout.Branch = worktree.BranchPrefix + a.id
	return outcome{err: a.transact(func(s *state) { s.rec.Checkout = &checkout }, nil)}
}

// byName returns the agent of a name, or nothing. One that is not archived comes first, and then the most recent.
func (s *Supervisor) byName(ctx context.Context, under, name string) (string, error) {
	name = strings.TrimSpace(name)
	if name == "" || checkName(name) != nil {
		return "", nil //nolint:nilerr // no agent can have such a name
	}
	for _, archived := range []bool{false, true} {
		ids, err := s.idsByName(ctx, under, archived)
		if id := ids[strings.ToLower(name)]; id != "" || err != nil {
			return id, err
		}
	}
	return "", nil
}

// Label returns what a person calls the agent.
func (a Agent) Label() string { return cmp.Or(a.Name, a.ID) }

// Handle returns what to type for the agent. An archived one's name may have gone to another.
func (a Agent) Handle() string {
	if a.Archived {
		return a.ID
	}
	return a.Label()
}

// adviceByName puts the agent's name in advice. That is written with its id, since hooks get it too.
func (a Agent) adviceByName(advice string) string {
	return strings.ReplaceAll(advice, a.ID, a.Handle())
}

func (a Agent) stepByName(step *Step) *Step {
	if step == nil {
		return nil
	}
	named := *step
	named.Advice = a.adviceByName(step.Advice)
	return &named
}

// called is for refusals. A schedule stores those, so they cannot have a made name.
func (r *agentRecord) called() string { return cmp.Or(r.Name, r.ID) }
