package cli

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/api"
)

// completionTimeout is how long a shell may hang on a daemon that does not answer.
const completionTimeout = 2 * time.Second

// addCompletions completes flags by their name, and first arguments by their command.
func (s *session) addCompletions(root *cobra.Command) {
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	files := cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	flags := map[string]cobra.CompletionFunc{
		"config": files, "cwd": cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		"reason": oneOf(end.Reasons()...), "group": oneOf(end.Groups()...), "by": oneOf(usage.Dimensions()...),
		"period": oneOf(keys.Day, keys.Week, keys.Month), "key": s.ofDaemon(keyNames),
		"model": s.ofDaemon(modelNames), "team": s.ofDaemon(teamNames),
		"role": oneOf(control.RoleViewer, control.RoleAdmin),
	}
	var add func(cmd *cobra.Command)
	add = func(cmd *cobra.Command) {
		for name, complete := range flags {
			_ = cmd.RegisterFlagCompletionFunc(name, complete) // it fails for a flag that cmd lacks or inherits
		}
		switch path := cmd.CommandPath(); {
		case strings.Contains(cmd.Use, "FILE"):
			cmd.ValidArgsFunction = files
		case path == "finis keys set", path == "finis keys rotate", path == "finis keys revoke":
			cmd.ValidArgsFunction = first(s.ofDaemon(keyNames))
		case path == "finis teams set", path == "finis teams delete":
			cmd.ValidArgsFunction = first(s.ofDaemon(teamNames))
		case strings.HasSuffix(cmd.Use, "ID..."):
			cmd.ValidArgsFunction = s.ofDaemon(agentIDs)
		case cmd.Parent() == root && slices.Contains(strings.Fields(cmd.Use), "ID"):
			cmd.ValidArgsFunction = first(s.ofDaemon(agentIDs))
		}
		for _, child := range cmd.Commands() {
			add(child)
		}
	}
	add(root)
}

func oneOf[S ~string](choices ...S) cobra.CompletionFunc {
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

func first(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, begun string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, begun)
	}
}

// ofDaemon asks only a running daemon, so that a tab opens no database. It offers
// only names that no shell would act on.
func (s *session) ofDaemon(list func(context.Context, *api.Client) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		if c, _, err := s.daemon(); err == nil {
			names = slices.DeleteFunc(list(ctx, c), func(name string) bool { return !bareWord().MatchString(name) })
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

var bareWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN_./:@-]+$`) })

func modelNames(ctx context.Context, c *api.Client) (names []string) {
	models, _ := api.ListModels.Call(ctx, c, control.None{}) // then there is nothing to offer
	for _, m := range models {
		names = append(names, m.Name)
	}
	return names
}

func agentIDs(ctx context.Context, c *api.Client) (ids []string) {
	agents, _ := api.ListAgents.Call(ctx, c, control.AgentQuery{}) // then there is nothing to offer
	for _, a := range agents {
		ids = append(ids, a.ID, a.Name)
	}
	return ids
}
