package scaffold

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	"github.com/trimtab-project/trimtab/internal/version"
)

const kitModule = "github.com/trimtab-project/trimtab"

// untagged matches how git describes a commit that has no tag of its own.
var untagged = regexp.MustCompile(`-g[0-9a-f]+$`)

// Kit says where a new project finds the kit: in a checkout, or else at a published version.
type Kit struct{ Dir, Version string }

// FindKit returns the checkout in dir, or with "" the kit that this program was built from.
func FindKit(dir string) (Kit, error) {
	if dir != "" {
		return checkout(dir)
	}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Sum != "" {
		return Kit{Version: build.Main.Version}, nil
	}
	_, source, _, _ := runtime.Caller(0)
	if kit, err := checkout(filepath.Join(source, "..", "..", "..")); err == nil {
		return kit, nil
	}
	if release := version.Release(); release != "" && !untagged.MatchString(release) {
		return Kit{Version: release}, nil
	}
	return Kit{}, errors.New("this build is of no published version, and its source is not here: name a checkout of Trimtab")
}

func checkout(dir string) (Kit, error) {
	goMod, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	words := strings.Fields(string(goMod))
	if at := slices.Index(words, kitModule); err != nil || at < 1 || words[at-1] != "module" {
		return Kit{}, fmt.Errorf("%s is not a checkout of Trimtab", dir)
	}
	dir, err = filepath.Abs(dir)
	return Kit{Dir: dir}, err
}

// require points the example's go.mod at the kit.
func (k Kit) require(goMod string) string {
	const replace = "\nreplace " + kitModule + " => "
	if k.Dir != "" {
		return strings.Replace(goMod, replace+"../..", replace+strconv.Quote(k.Dir), 1)
	}
	return strings.NewReplacer(replace+"../..\n", "", kitModule+" v0.0.0\n", kitModule+" "+k.Version+"\n").Replace(goMod)
}
