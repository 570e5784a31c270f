package main

import "github.com/spf13/cobra"

// addView makes gpuwhy with no command show the GPUs.
func addView(root *cobra.Command) {
	var f reportFlags
	var replay string
	f.files.register(root.Flags())
	f.live.register(root.Flags())
	root.Flags().StringVar(&replay, "replay", "", "show this recording in place of the live GPUs")
	root.RunE = func(c *cobra.Command, _ []string) error {
		var paths []string
		if replay != "" {
			paths = []string{replay}
		}
		return f.run(c.Context(), c.OutOrStdout(), paths, false)
	}
}
