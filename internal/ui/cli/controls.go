package cli

import (
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/finis/finis/internal/control"
)

// controlFlags adds the flags for the agent's own controls, and the arguments after --.
func controlFlags(cmd *cobra.Command, in *control.Launch) {
	flags := cmd.Flags()
	flags.Func("effort", "how hard the model thinks: a `level` such as low, medium or high", once(&in.Effort))
	flags.Func("session", "go on with the session with this `id`, begun outside finis", func(id string) error {
		if id == "" {
			return errors.New("must name a session")
		}
		return once(&in.Session)(id)
	})
	imageFlag(cmd, &in.Images)

	checkArgs, run := cmd.Args, cmd.RunE
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		own, _ := splitArgs(args, cmd.ArgsLenAtDash())
		return checkArgs(cmd, own)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		args, in.Args = splitArgs(args, cmd.ArgsLenAtDash())
		return run(cmd, args)
	}
	cmd.Long += "\n\nArguments after PROMPT and -- go to the agent's own program."
}

// splitArgs parts finis's arguments from the agent's. Dash is how many came before the
// first --. One before the prompt only lets that begin with a dash, as it does anywhere.
func splitArgs(args []string, dash int) (own, extra []string) {
	switch {
	case dash > 0 && dash < len(args):
		return args[:dash], args[dash:]
	case dash == 0 && len(args) > 2 && args[1] == "--":
		return args[:1], args[2:]
	}
	return args, nil
}

func imageFlag(cmd *cobra.Command, files *[]string) {
	cmd.Flags().Func("image", "an image `file` that goes with the prompt; may be repeated", func(file string) error {
		file, err := filepath.Abs(file)
		*files = append(*files, file)
		return err
	})
}
