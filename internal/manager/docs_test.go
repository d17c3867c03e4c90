package manager

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/trimtab-project/trimtab/internal/manager/options"
)

var update = flag.Bool("update", false, "rewrite the generated tables in docs")

func TestGeneratedDocsAreCurrent(t *testing.T) {
	checkGenerated(t, "flags.md", "flags", flagTables())
	checkGenerated(t, "flags.md", "controllers", controllerTable())
	checkGenerated(t, "compatibility.md", "flags without effect", inertTable())
	checkGenerated(t, "rbac.md", "rights", rightsTable(t))
	checkGenerated(t, "monitoring.md", "metrics", metricTables(t))
}

func checkGenerated(t *testing.T, page, name, want string) {
	t.Helper()
	path, begin, end := "../../docs/"+page, "<!-- generated: "+name+" -->\n", "<!-- end generated -->"
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	before, rest, _ := strings.Cut(string(text), begin)
	got, after, found := strings.Cut(rest, end)
	switch {
	case !found:
		t.Errorf("docs/%s lacks the markers of its table of %s", page, name)
	case *update:
		if err := os.WriteFile(path, []byte(before+begin+want+end+after), 0o644); err != nil {
			t.Error(err)
		}
	case got != want:
		t.Errorf("the table of %s in docs/%s is stale: run go test ./internal/manager -run Generated -update", name, page)
	}
}

func code(s string) string {
	if s == "" || s == "[]" {
		return ""
	}
	return "`" + strings.Trim(s, "[]") + "`"
}

func flagTables() string {
	var b strings.Builder
	sections, escape := options.Default().Sections(), strings.NewReplacer("*", `\*`, "|", `\|`)
	for _, name := range sections.Order {
		fmt.Fprintf(&b, "\n### %s%s\n\n| Flag | Default | Meaning |\n| --- | --- | --- |\n", strings.ToUpper(name[:1]), name[1:])
		sections.FlagSets[name].VisitAll(func(f *pflag.Flag) {
			fmt.Fprintf(&b, "| `--%s` | %s | %s |\n", f.Name, code(f.DefValue), escape.Replace(f.Usage))
		})
	}
	return b.String()
}

func controllerTable() string {
	table := "| Name | Older name | Note |\n| --- | --- | --- |\n"
	for _, c := range controllers {
		table += fmt.Sprintf("| `%s` | %s | %s |\n", c.name, code(c.alias), c.condition())
	}
	return table
}

func inertTable() string {
	var reasons []string
	flags := map[string][]string{}
	for _, f := range options.InertFlags() {
		if flags[f.Reason] == nil {
			reasons = append(reasons, f.Reason)
		}
		flags[f.Reason] = append(flags[f.Reason], code("--"+f.Name))
	}
	table := "| Flags | Why they have no effect |\n| --- | --- |\n"
	for _, reason := range reasons {
		table += fmt.Sprintf("| %s | %s |\n", strings.Join(flags[reason], ", "), reason)
	}
	return table
}
