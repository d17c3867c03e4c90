package terminal

import (
	"encoding/json"
	"testing"
)

func TestOnlyWhatATerminalWouldObeyOrHideIsEscaped(t *testing.T) {
	for _, c := range []struct{ text, want, wantJSON string }{
		{"café 🚢", "café 🚢", `"café 🚢"`},
		{"\x1b[2J\nfake", `\x1b[2J\nfake`, `"\u001b[2J\nfake"`},
		{"\x7f\u009b\u202e", `\x7f\u009b\u202e`, `"\u007f\u009b\u202e"`},
		{"a\U000e0041", `a\U000e0041`, `"a\udb40\udc41"`},
	} {
		if got := Safe(c.text); got != c.want {
			t.Errorf("%q is shown as %q, want %q", c.text, got, c.want)
		}
		encoded, err := json.Marshal(c.text)
		if err != nil {
			t.Fatal(err)
		}
		got := SafeJSON(append(encoded, '\n'))
		if got != c.wantJSON+"\n" {
			t.Errorf("%q is encoded as %q, want %q and a line break", c.text, got, c.wantJSON)
		}
		var back string
		if err := json.Unmarshal([]byte(got), &back); err != nil || back != c.text {
			t.Errorf("%q comes back as %q: %v", c.text, back, err)
		}
	}
}
