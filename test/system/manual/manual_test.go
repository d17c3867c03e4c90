//go:build system

// Package manual_test runs the commands that the README and the tutorial show, as they stand there.
package manual_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/trimtab-project/trimtab/test/harness"
	"github.com/trimtab-project/trimtab/test/harness/project"
)

const root = "../../.."

func read(t *testing.T, path string) string {
	t.Helper()
	return string(harness.Value(os.ReadFile(path))(t))
}

func commandsOf(t *testing.T, page string) (lines []string) {
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)\n```").FindAllStringSubmatch(read(t, filepath.Join(root, page)), -1) {
		lines = append(lines, strings.Split(block[1], "\n")...)
	}
	return lines
}

// terminal is a shell, and whatever it starts. Ctrl-C ends all of that when the test does.
type terminal struct {
	t      *testing.T
	screen string
	ended  chan struct{}
	err    error
}

func typeInto(t *testing.T, dir string, lines ...string) *terminal {
	screen, err := os.Create(filepath.Join(t.TempDir(), "screen"))
	if err != nil {
		t.Fatal(err)
	}
	shell := exec.Command("bash", "-e", "-o", "pipefail", "-c", strings.Join(lines, "\n"))
	shell.Dir, shell.Stdout, shell.Stderr, shell.SysProcAttr = dir, screen, screen, &syscall.SysProcAttr{Setpgid: true}
	if err := shell.Start(); err != nil {
		t.Fatal(err)
	}
	term := &terminal{t: t, screen: screen.Name(), ended: make(chan struct{})}
	go func() {
		term.err = shell.Wait()
		close(term.ended)
	}()
	t.Cleanup(func() {
		_ = syscall.Kill(-shell.Process.Pid, syscall.SIGINT)
		<-term.ended
		_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) // A job in the background ignores Ctrl-C.
		_ = screen.Close()
	})
	return term
}

func (term *terminal) await(text string) string {
	term.t.Helper()
	for ended := false; ; {
		if shown := read(term.t, term.screen); strings.Contains(shown, text) {
			return shown
		} else if ended {
			term.t.Fatalf("it ended (%v) without showing %q:\n%s", term.err, text, shown)
		}
		select {
		case <-term.ended:
			ended = true
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func TestTheReadmeAndThenTheTutorial(t *testing.T) {
	readme := commandsOf(t, "README.md")
	if len(readme) != 2 {
		t.Fatalf("the README shows %q, of which this test knows two", readme)
	}
	tests, _, _ := strings.Cut(readme[1], "#")
	if !slices.Contains(strings.Split(read(t, filepath.Join(root, ".ci/run")), "\n"), strings.TrimSpace(tests)) {
		t.Errorf(".ci/run does not run %q", tests)
	}
	greeting := typeInto(t, root, readme[0]).await("Ready: ")

	trimtab, err := project.Binary()
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", filepath.Dir(trimtab)+":"+os.Getenv("PATH"))
	setUp := regexp.MustCompile(`(?m)^  export .*`).FindAllString(greeting, -1)
	if len(setUp) == 0 {
		t.Fatalf("the sandbox does not say how to reach it:\n%s", greeting)
	}
	const end = "The tutorial is done."
	shown := typeInto(t, t.TempDir(), slices.Concat(setUp, commandsOf(t, "docs/operators.md"), []string{"echo " + end})...).await(end)
	for _, want := range []string{`(?m)^site\s.*Running`, `"op":"apply"`} {
		if !regexp.MustCompile(want).MatchString(shown) {
			t.Errorf("the tutorial does not show %s:\n%s", want, shown)
		}
	}
}

func anchorsOf(page string) (anchors []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(strings.ToLower(page), -1) {
		anchors = append(anchors, strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(heading[1], ""), " ", "-"))
	}
	return anchors
}

func TestLinksBetweenPagesLeadSomewhere(t *testing.T) {
	var pages []string
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		found, _ := filepath.Glob(filepath.Join(root, pattern))
		pages = append(pages, found...)
	}
	for _, page := range pages {
		prose := regexp.MustCompile("(?s)```.*?```").ReplaceAllString(read(t, page), "")
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`).FindAllStringSubmatch(prose, -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if link[2] != "" && !slices.Contains(anchorsOf(read(t, target)), link[2]) {
				t.Errorf("%s: %s has no heading %s", page, target, link[2])
			}
		}
	}
}
