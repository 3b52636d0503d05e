package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/finis/finis/client"
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/api"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// An answer is the JSON of ask.
type answer struct {
	Text   string     `json:"text"`
	Ending end.Ending `json:"ending"`
	Usage  llm.Usage  `json:"usage"`
	Cost   *money.USD `json:"cost_usd"`
	Notes  llm.Notes  `json:"notes,omitempty"`
}

func (s *session) ask() *cobra.Command {
	var model, system string
	var maxTokens int
	cmd := s.withJSON(s.command(&cobra.Command{
		Use:   "ask [PROMPT]",
		Short: "Ask a model one question",
		Long: `Ask a model one question, and show the answer as it comes. What is piped in
goes before PROMPT. The call goes through the running daemon, which records it,
or straight to the provider if there is none.

The exit status is 0 finished, 3 cut off, 4 stopped, 5 failed or 6 unknown.`,
		Example: `  finis ask --model claude-haiku-4-5 "Why is the sky blue?"
  git diff | finis ask --model fast "Write a commit message."`,
	}, func(ctx context.Context, args []string) error {
		model = strings.TrimSpace(model)
		switch {
		case model == "":
			return control.Errorf(control.Invalid, "--model is missing; `finis models` lists them")
		case !utf8.ValidString(system):
			return control.Errorf(control.Invalid, "the system prompt is not UTF-8 text")
		}
		prompt, err := s.readQuestion(args)
		if err != nil {
			return err
		}
		req := &llm.Request{Model: model, MaxTokens: int64(maxTokens)}
		if system != "" {
			req.Messages = append(req.Messages, llm.Say(llm.System, system))
		}
		req.Messages = append(req.Messages, llm.Say(llm.User, prompt))
		provider, err := s.provider(ctx, model)
		if err != nil {
			return err
		}
		return s.answer(ctx, provider, req)
	}))
	cmd.Flags().StringVarP(&model, "model", "m", "", "the `name` of the model")
	cmd.Flags().StringVar(&system, "system", "", "the system prompt, as `text`")
	cmd.Flags().Func("max-tokens", "cut the answer off at this `number` of tokens", positive(&maxTokens))
	return cmd
}

// readQuestion puts what was piped in before the prompt.
func (s *session) readQuestion(args []string) (string, error) {
	prompt, err := s.readPrompt(args)
	if err != nil || len(args) == 0 || args[0] == "-" || !isPiped(s.Stdin) {
		return prompt, err
	}
	hint := time.AfterFunc(
		3*time.Second,
		func() { _, _ = s.Stderr.Write([]byte("finis: waiting for standard input to end\n")) },
	)
	defer hint.Stop()
	piped, err := s.readPrompt(nil)
	if strings.TrimSpace(piped) == "" {
		return prompt, nil
	}
	return piped + "\n\n" + prompt, err
}

func isPiped(stdin any) bool {
	f, ok := stdin.(*os.File)
	if !ok {
		return false
	}
	info, err := f.Stat()
	return err == nil && (info.Mode().IsRegular() || info.Mode()&os.ModeNamedPipe != 0)
}

func (s *session) provider(ctx context.Context, model string) (client.Provider, error) {
	c, daemon, err := s.daemon()
	switch {
	case errors.Is(err, home.ErrNoDaemon):
		return s.backend.Direct(s.config, model)
	case err != nil:
		return nil, err
	case strings.HasPrefix(daemon.Token, keys.Prefix):
		return client.Gateway(daemon.URL, daemon.Token)
	}
	key, err := api.AskKey.Call(ctx, c, control.None{})
	if err != nil {
		return nil, err
	}
	return client.Gateway(daemon.URL, key.Key)
}

func (s *session) answer(ctx context.Context, provider client.Provider, req *llm.Request) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	// It watches for JSON too, or an answer that broke off would be bought again in that form only.
	watch := client.Watch(func(e client.Event) {
		if e.Kind == client.Text && !s.asJSON {
			s.out.prose(e.Text)
		}
	})
	res, err := client.New(provider, client.Log(slog.New(slog.DiscardHandler))).Complete(ctx, req, watch)
	s.status = res.Ending.Group.ExitStatus()
	if text := res.Text(); !s.asJSON && text != "" && !strings.HasSuffix(text, "\n") {
		s.out.prose("\n")
	}
	if e, ok := errors.AsType[*client.Error](err); ok {
		s.errOut.line(summary(e.Ending), dim.f("  %s", e.Ending.Reason))
		if e.Err != nil && ctx.Err() == nil {
			s.errOut.line(dim.f("%v", e.Err))
		}
		s.errOut.line(dim.of(advice(e.Ending)))
	}
	if !s.asJSON {
		return nil
	}
	return s.out.json(answer{res.Text(), res.Ending, res.Usage, res.Cost, res.Notes})
}

// prose writes a model's text at once. It keeps its lines and tabs, and nothing else that acts.
func (s *screen) prose(text string) {
	if s.terminal {
		text = respell(
			text,
			func(r rune) bool { return r != '\n' && r != '\t' && acts(r) },
			func(r rune) string { return inert(string(r)) },
		)
	}
	_, _ = s.w.WriteString(text) // the last flush reports the error
	_ = s.w.Flush()
}
