package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
)

// Git runs git in an environment.
type Git struct {
	Env []string
	// program replaces git in tests.
	program string
}

// redirects are the variables that would point git away from the folder that it is run in.
var redirects = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_NAMESPACE",
	"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES",
}

// settings keep git from running hooks, which an agent may have written, and from tidying up in the background.
var settings = []string{
	"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false", "-c", "core.logAllRefUpdates=true",
	"-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "submodule.recurse=false", "-c", "core.quotePath=false",
}

// A runner runs git in one folder.
type runner struct {
	program string
	dir     string
	env     []string
	stdin   string
}

func (g Git) in(dir string) runner {
	env := slices.DeleteFunc(slices.Clone(g.Env), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(redirects, name)
	})
	env = append(env, "LC_ALL=C", "GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0")
	return runner{program: cmp.Or(g.program, "git"), dir: dir, env: env}
}

func (r runner) withEnv(variables ...string) runner {
	r.env = slices.Concat(r.env, variables)
	return r
}

func (r runner) withInput(text string) runner {
	r.stdin = text
	return r
}

func (r runner) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, r.program, slices.Concat([]string{"-C", r.dir}, settings, args)...)
	cmd.Env = r.env
	cmd.Stdin = strings.NewReader(r.stdin)
	return cmd
}

// output returns what git prints, byte for byte, also when it fails.
func (r runner) output(ctx context.Context, args ...string) (string, error) {
	out, err := r.command(ctx, args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = gitError{exit}
	}
	return string(out), err
}

// run returns what git prints, without the last line feed.
func (r runner) run(ctx context.Context, args ...string) (string, error) {
	out, err := r.output(ctx, args...)
	return strings.TrimSuffix(out, "\n"), err
}

// list returns the items of a command that was given -z.
func (r runner) list(ctx context.Context, args ...string) ([]string, error) {
	out, err := r.output(ctx, args...)
	return strings.FieldsFunc(out, func(c rune) bool { return c == 0 }), err
}

// commit returns the ID of the commit that a revision names, or nothing if there is none.
func (r runner) commit(ctx context.Context, revision string) (string, error) {
	id, err := r.run(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", revision+"^{commit}")
	if answeredNo(err) {
		return "", nil
	}
	return id, err
}

// isAncestor reports whether the history of one commit has another. If git cannot tell, it has not.
func (r runner) isAncestor(ctx context.Context, ancestor, commit string) bool {
	_, err := r.run(ctx, "merge-base", "--is-ancestor", ancestor, commit)
	return err == nil
}

// commitTree makes a commit that is on no branch.
func (r runner) commitTree(ctx context.Context, tree, message string, parents ...string) (string, error) {
	args := []string{"commit-tree", tree + "^{tree}"}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	return r.withInput(message+"\n").run(ctx, args...)
}

// ownIdentity signs the commits that no person will keep, and those of a user who has told git no name.
var ownIdentity = []string{
	"GIT_AUTHOR_NAME=finis", "GIT_AUTHOR_EMAIL=finis@localhost",
	"GIT_COMMITTER_NAME=finis", "GIT_COMMITTER_EMAIL=finis@localhost",
}

// withIdentity returns a runner that can commit.
func (r runner) withIdentity(ctx context.Context) runner {
	if _, err := r.run(ctx, "var", "GIT_COMMITTER_IDENT"); err != nil {
		return r.withEnv(ownIdentity...)
	}
	return r
}

// withScratchIndex returns a runner with an empty index of its own, and a function that deletes that.
func (r runner) withScratchIndex() (runner, func(), error) {
	dir, err := os.MkdirTemp("", "finis-index-")
	if err != nil {
		return r, nil, err
	}
	// A split index would leave its shared half in the repository.
	scratch := r.withEnv("GIT_INDEX_FILE="+dir+"/index",
		"GIT_CONFIG_PARAMETERS='core.splitIndex=false' 'core.sparseCheckout=false' 'core.safecrlf=false'")
	return scratch, func() { _ = os.RemoveAll(dir) }, nil
}

// A gitError is a run of git that failed.
type gitError struct{ *exec.ExitError }

func (e gitError) Error() string {
	said := strings.Join(strings.Fields(string(e.Stderr)), " ")
	if said == "" {
		return "git failed: " + e.ExitError.Error()
	}
	return fmt.Sprintf("git says: %.300s", strings.TrimPrefix(said, "fatal: "))
}

// answeredNo reports whether git exited with 1, which is how its queries say no.
func answeredNo(err error) bool {
	failure, ok := errors.AsType[gitError](err)
	return ok && failure.ExitCode() == 1
}

// nulTerminated joins names for a command that reads them with -z.
func nulTerminated(names []string) string {
	var text strings.Builder
	for _, name := range names {
		text.WriteString(name + "\x00")
	}
	return text.String()
}

var pathEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`)

// quotePath writes a name for a command that reads one on each line.
func quotePath(name string) string { return `"` + pathEscapes.Replace(name) + `"` }

// repoLocks holds a mutex for each repository: git fails on a worktree that another git has only half made.
var repoLocks sync.Map

func lock(repo string) (unlock func()) {
	mu, _ := repoLocks.LoadOrStore(repo, new(sync.Mutex))
	mu.(*sync.Mutex).Lock()
	return mu.(*sync.Mutex).Unlock
}
