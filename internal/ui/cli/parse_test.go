package cli

import "strings"

// parse checks a command line as [Run] would, runs nothing, and returns the
// command's name, such as "keys create".
func parse(args []string) (name string, err error) {
	root := new(session).root()
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	cmd, rest, err := root.Find(args)
	if err != nil {
		return "", err
	}
	cmd.InitDefaultHelpFlag()
	if err := cmd.ParseFlags(rest); err != nil {
		return "", err
	}
	if !cmd.Flags().Changed("help") {
		err = cmd.ValidateArgs(cmd.Flags().Args())
	}
	return strings.TrimPrefix(cmd.CommandPath(), "finis "), err
}
