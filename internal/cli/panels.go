package cli

import "github.com/spf13/cobra"

func addPanelFlag(_ *cobra.Command, _ *[]string) {}

func checkPanels(_ *cobra.Command, _ []string) error { return nil }
