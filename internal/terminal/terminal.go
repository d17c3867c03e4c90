// Package terminal keeps text from a cluster from being obeyed by a terminal.
package terminal

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Safe returns text that a terminal shows as it is, on one line: whatever could
// move the cursor, recolour, reorder or hide is written as an escape, such as \x1b.
func Safe(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// SafeJSON is [Safe] for encoded JSON, whose value and line breaks it keeps. An
// encoder leaves DEL, the C1 controls, direction marks and tags as they are.
func SafeJSON(encoded []byte) string {
	var out strings.Builder
	for _, r := range string(encoded) {
		if r == '\n' || unicode.IsGraphic(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
