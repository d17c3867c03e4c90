package cli

import (
	"strings"
	"testing"
)

func TestJSONOutputCannotSteerATerminal(t *testing.T) {
	var out strings.Builder
	if err := printJSON(&out, []string{"holder\u009b2J\u202e"}); err != nil {
		t.Fatal(err)
	}
	if want := "[\n  \"holder\\u009b2J\\u202e\"\n]\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
