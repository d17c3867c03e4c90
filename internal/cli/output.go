package cli

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/trimtab-project/trimtab/internal/terminal"
)

// addOutputFlag adds -o, and returns whether it asks for JSON.
func addOutputFlag(cmd *cobra.Command) (asJSON *bool) {
	asJSON = new(bool)
	cmd.Flags().FuncP("output", "o", "The `format`: text or json.", func(format string) error {
		if *asJSON = format == "json"; !*asJSON && format != "text" {
			return fmt.Errorf("%q is neither text nor json", format)
		}
		return nil
	})
	return asJSON
}

func printJSON[T any](out io.Writer, value T) error {
	encoded, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return fmt.Errorf("encoding the result: %w", err)
	}
	_, err = fmt.Fprintln(out, terminal.SafeJSON(encoded))
	return err
}
