//go:build nosandbox

package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

func newSandboxCommand() *cobra.Command {
	return &cobra.Command{
		Use: "sandbox", Hidden: true, DisableFlagParsing: true,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("this build, made for the image, has no sandbox: use the one from an archive or a package")
		},
	}
}
