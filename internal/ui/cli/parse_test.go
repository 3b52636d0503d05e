package cli

// parse checks a command line as [Run] would, and runs nothing.
func parse(args []string) error {
	root := new(session).root()
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	cmd, rest, err := root.Find(args)
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	if err := cmd.ParseFlags(rest); err != nil || cmd.Flags().Changed("help") {
		return err
	}
	return cmd.ValidateArgs(cmd.Flags().Args())
}
