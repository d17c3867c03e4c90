package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/trimtab-project/trimtab/kit"
)

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the leader, the standbys, their ranges and their queues",
		Long:  "Show the managers of a cluster, as their Leases tell. The exit status is 1 if none leads.",
		Args:  cobra.NoArgs,
	}
	cluster := genericclioptions.NewConfigFlags(true)
	cluster.Namespace = nil
	cluster.AddFlags(cmd.Flags())
	name := cmd.Flags().String("leader-elect-resource-name", "kube-controller-manager", "The leader's Lease.")
	namespace := cmd.Flags().String("leader-elect-resource-namespace", "kube-system", "That Lease's namespace.")
	asJSON := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, err := cluster.ToRESTConfig()
		if err != nil {
			return err
		}
		replicas, err := kit.Replicas(cmd.Context(), config, *namespace, *name)
		if err != nil {
			return err
		}
		if *asJSON {
			err = printJSON(cmd.OutOrStdout(), struct {
				Replicas []kit.Replica `json:"replicas"`
			}{append([]kit.Replica{}, replicas...)})
		} else if len(replicas) > 0 {
			err = printReplicas(cmd.OutOrStdout(), replicas)
		}
		if err == nil && !slices.ContainsFunc(replicas, func(r kit.Replica) bool { return r.Leader && !r.Expired }) {
			err = fmt.Errorf("no live manager holds the Lease %s/%s", *namespace, *name)
		}
		return err
	}
	return cmd
}

func printReplicas(out io.Writer, replicas []kit.Replica) error {
	rows := []string{"REPLICA\tROLE\tRANGES\tRENEWED\tQUEUES"}
	for _, r := range replicas {
		held, queues := "-", "empty"
		if len(r.Ranges) > 0 {
			held = strings.ReplaceAll(strings.Trim(fmt.Sprint(r.Ranges), "[]"), " ", ",")
		}
		var depths []string
		for _, name := range slices.Sorted(maps.Keys(r.Queues)) {
			depths = append(depths, fmt.Sprintf("%s=%d", name, r.Queues[name]))
		}
		if !r.Kit {
			queues = "unknown"
		} else if len(depths) > 0 {
			queues = strings.Join(depths, " ")
		}
		age := time.Since(r.RenewedAt).Round(time.Second)
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s ago\t%s", oneLine(r.Identity), roleOf(r), held, age, oneLine(queues)))
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if _, err := fmt.Fprintln(table, strings.Join(rows, "\n")); err != nil {
		return err
	}
	return table.Flush()
}

func roleOf(r kit.Replica) string {
	switch {
	case r.Expired:
		return "expired"
	case r.Leader && !r.Kit:
		return "leader (not Trimtab)"
	case r.Leader:
		return "leader"
	case len(r.Ranges) > 0:
		return "shard"
	}
	return "standby"
}
