package harness

import (
	"cmp"
	"fmt"
	"os"
	"testing"
	"time"
)

// Value fails a test that has no Env on an error, as in Value(os.ReadFile(path))(t).
func Value[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// Until is [Env.Eventually] for a test that has no Env.
func Until(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(Value(waitLimit())(t)); ; time.Sleep(100 * time.Millisecond) {
		if err := check(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func waitLimit() (time.Duration, error) {
	limit, err := time.ParseDuration(cmp.Or(os.Getenv("TRIMTAB_E2E_TIMEOUT"), "2m"))
	if err != nil {
		return 0, fmt.Errorf("TRIMTAB_E2E_TIMEOUT: %w", err)
	}
	return limit, nil
}
