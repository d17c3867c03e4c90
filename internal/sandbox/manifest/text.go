package manifest

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// plainText returns a file as UTF-8 with LF line ends and no byte order marks.
func plainText(file string, data []byte) ([]byte, error) {
	var unmarked transform.Transformer = transform.Nop
	switch { // A manifest starts with ASCII, so a zero byte gives UTF-16 away.
	case len(data) < 2:
	case data[0] != 0 && data[1] == 0:
		unmarked = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	case data[0] == 0 && data[1] != 0:
		unmarked = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	}
	const bom = "\uFEFF"
	data, _, err := transform.Bytes(unicode.BOMOverride(unmarked), bytes.TrimPrefix(data, []byte(bom)))
	if err != nil {
		return nil, errorAt(file, 1, "%v", err)
	}
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	data = bytes.ReplaceAll(data, []byte("\n"+bom), []byte("\n")) // Files joined with cat.
	data = bytes.TrimRight(data, "\x1a")                          // Files joined with copy, on Windows.
	for at := 0; at < len(data); {
		r, size := utf8.DecodeRune(data[at:])
		if r == utf8.RuneError && size == 1 || r < ' ' && r != '\n' && r != '\t' {
			return nil, errorAt(file, lineAt(data, at), "byte 0x%02x is not UTF-8 text: save the file as UTF-8", data[at])
		}
		at += size
	}
	return data, nil
}

func lineAt(data []byte, offset int) int { return (&lineCounter{text: data}).at(offset) }

// lineCounter gives the lines of offsets that only grow, in one pass.
type lineCounter struct {
	text           []byte
	offset, passed int
}

func (c *lineCounter) at(offset int) int {
	offset = min(offset, len(c.text))
	c.offset, c.passed = offset, c.passed+bytes.Count(c.text[c.offset:offset], []byte("\n"))
	return 1 + c.passed
}
