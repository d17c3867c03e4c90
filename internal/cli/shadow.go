package cli

import (
	"errors"
	"io"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"

	"github.com/trimtab-project/trimtab/internal/manager/logging"
	"github.com/trimtab-project/trimtab/internal/manager/options"
	"github.com/trimtab-project/trimtab/internal/shadow"
)

const shadowHelp = `Run the controllers beside a live kube-controller-manager, and report where they would
still act on an object that it has left at rest. Only GET requests are sent. No Lease is
taken and no port is opened.

Give it the flags of kube-controller-manager as they are: it takes all of "trimtab run".
The exit status is 0 for no difference, 1 for a difference, and 2 if it could not tell.`

// shadowFailure gives an error the exit status of a verdict.
type shadowFailure struct {
	error
	status int
}

func (f shadowFailure) ExitStatus() int { return f.status }

func newShadowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:                "shadow [flags of run]",
		Short:              "Try Trimtab beside kube-controller-manager, without writing anything",
		Long:               shadowHelp,
		Example:            "  trimtab shadow --kubeconfig=/etc/kubernetes/controller-manager.conf --duration=10m",
		DisableFlagParsing: true,
	}
	var o shadow.Options
	o.AddFlags(cmd.Flags())
	asJSON := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch verdict, err := runShadow(cmd, args, &o, asJSON); {
		case err != nil:
			return shadowFailure{err, 2}
		case verdict == shadow.Different:
			return shadowFailure{errors.New("the managers differ"), 1}
		case verdict == shadow.Inconclusive:
			return shadowFailure{errors.New("the comparison is inconclusive"), 2}
		}
		return nil
	}
	return cmd
}

func runShadow(cmd *cobra.Command, args []string, o *shadow.Options, asJSON *bool) (shadow.Verdict, error) {
	flags, err := options.Parse(args, cmd.Flags())
	if err != nil {
		return "", err
	} else if flags.Help {
		return "", cmd.Help()
	}
	log := logging.New(flags.Logs, cmd.ErrOrStderr(), cmd.ErrOrStderr())
	report, err := shadow.Run(logr.NewContextWithSlogLogger(cmd.Context(), log), flags, *o, log)
	if err != nil {
		return "", err
	}
	if *asJSON {
		return report.Verdict, printJSON(cmd.OutOrStdout(), report)
	}
	_, err = io.WriteString(cmd.OutOrStdout(), report.Text())
	return report.Verdict, err
}
