package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"net/url"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/api"
)

type link struct {
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expires_at"`
}

func newLink(ctx context.Context, c *api.Client, base string) (link, error) {
	l, err := api.CreateLink.Call(ctx, c, control.None{})
	return link{strings.TrimRight(base, "/") + l.Path, l.ExpiresAt}, err
}

func (s *session) open() *cobra.Command {
	var base string
	var onlyPrint bool
	cmd := s.withJSON(s.command(&cobra.Command{
		Use:   "open",
		Short: "Open the dashboard in a browser",
		Long: `Open the dashboard in a browser, with a link that signs in once, within ten minutes.
BROWSER names another program to open it with.`,
		Example: `  finis open
  finis open --print --url https://finis.example.net`,
	}, func(ctx context.Context, _ []string) error {
		c, d, err := s.daemon()
		if err != nil {
			return err
		}
		l, err := newLink(ctx, c, cmp.Or(base, d.URL))
		if err != nil {
			return err
		}
		return present(s, l, func(l link) {
			if onlyPrint {
				s.out.say("%s", l.URL)
			} else {
				s.browse(l)
			}
		})
	}))
	cmd.Flags().BoolVar(&onlyPrint, "print", false, "only print the link")
	cmd.Flags().
		Func("url", "the `address` at which the browser reaches finis, as from a phone", func(text string) error {
			u, err := url.Parse(strings.TrimSpace(text))
			if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" ||
				strings.Trim(u.Path, "/") != "" {
				return errors.New("write it like https://finis.example.net, with no path")
			}
			base = u.Scheme + "://" + u.Host
			return nil
		})
	return cmd
}

// browse opens a link where there is a browser, and prints it in case that fails.
func (s *session) browse(l link) {
	how := "Open this link, which works once:"
	if opener := s.opener(); opener != nil {
		cmd := exec.Command(opener[0], append(opener[1:], l.URL)...)
		cmd.Env = s.Environ()
		if cmd.Start() == nil {
			go cmd.Wait() //nolint:errcheck // a browser may run for days
			how = "Opening your browser. If nothing appears, use this link, which works once:"
		}
	}
	s.out.say("%s", how)
	s.out.line(blue.of("  " + l.URL))
}

func (s *session) opener() []string {
	switch named := strings.Fields(s.Getenv("BROWSER")); {
	case len(named) > 0:
		return named
	case runtime.GOOS == "darwin":
		return []string{"open"}
	case runtime.GOOS == "windows":
		return []string{"rundll32", "url.dll,FileProtocolHandler"}
	case s.Getenv("DISPLAY") != "" || s.Getenv("WAYLAND_DISPLAY") != "":
		return []string{"xdg-open"}
	}
	return nil
}

// dashboardHint is the way to the dashboard. A link is a secret, and never goes into a log.
func (s *session) dashboardHint(ctx context.Context, st Started) span {
	if st.First && s.out.terminal {
		if l, err := newLink(ctx, st.Client, st.LocalURL); err == nil {
			return blue.of(l.URL)
		}
	}
	return plain.of("run `finis open`")
}

func (s *session) demo() *cobra.Command {
	var onlyPrint bool
	cmd := s.command(&cobra.Command{
		Use:   "demo",
		Short: "See the dashboard with simulated agents and calls",
		Long: `Run a throwaway finis, on a port of its own, with simulated agents and calls that end
in each way. It needs no key and no agent, calls no provider, and leaves nothing behind.`,
		Example: "  finis demo",
	}, func(ctx context.Context, _ []string) error {
		return s.backend.Demo(ctx, func(st Started) error {
			l, err := newLink(ctx, st.Client, st.LocalURL)
			if err != nil {
				return err
			}
			s.out.line(
				bold.of("The finis demo"),
				plain.of(" is running. Its agents, calls and costs are all simulated."),
			)
			s.out.line()
			if onlyPrint {
				s.out.line(blue.of("  " + l.URL))
			} else {
				s.browse(l)
			}
			s.out.line()
			s.out.say("Commands such as `finis ls`, `finis calls` and `finis open` reach it after:")
			s.out.line(blue.f("  export FINIS_HOME='%s'", st.Home))
			s.out.line()
			s.out.say("Ctrl-C stops it, and deletes that folder.")
			return s.out.flush()
		})
	})
	cmd.Flags().BoolVar(&onlyPrint, "print", false, "print the link, and open no browser")
	cmd.AddCommand(s.command(&cobra.Command{
		Use: "agent", Short: "Be the process of a simulated agent, which a line of input crashes", Hidden: true,
	}, func(context.Context, []string) error {
		if bufio.NewScanner(s.Stdin).Scan() {
			return errors.New("a simulated crash")
		}
		return nil
	}))
	return cmd
}
