package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"

	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

// document is one top-level value of a file, as JSON.
type document struct {
	source
	json []byte
}

var (
	looksLikeJSON = regexp.MustCompile(`^\s*\{\s*"`)
	yamlError     = regexp.MustCompile(`(?s)^(?:.*?yaml: )?(?:line (\d+): )?(.*)$`)
	directives    = regexp.MustCompile(`(?m)^%(YAML|TAG) .*$`)
)

func documents(file string, text []byte) ([]document, error) {
	if !looksLikeJSON.Match(text) {
		return yamlDocuments(file, text)
	}
	docs, jsonErr := jsonDocuments(file, text)
	if jsonErr == nil || errors.Is(jsonErr, errTooLarge) || errors.Is(jsonErr, errTooMany) {
		return docs, jsonErr
	}
	if docs, err := yamlDocuments(file, text); err == nil {
		return docs, nil
	}
	return nil, jsonErr
}

func jsonDocuments(file string, text []byte) (docs []document, _ error) {
	decoder, lines := json.NewDecoder(bytes.NewReader(text)), lineCounter{text: text}
	for {
		var raw json.RawMessage
		start := int(decoder.InputOffset())
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return docs, nil
		} else if err != nil {
			end := len(bytes.TrimRight(text, " \n"))
			if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text[start:], &raw)); ok {
				end = min(end, start+int(syntax.Offset))
			}
			return nil, errorAt(file, lineAt(text, max(end-1, 0)), "not valid JSON: %w", err)
		}
		line := lines.at(int(decoder.InputOffset()) - len(raw))
		if len(raw) > maxDocument {
			return nil, &Error{file, line, errTooLarge}
		} else if len(docs) == maxDocuments {
			return nil, &Error{file, line, errTooMany}
		}
		docs = append(docs, document{source{file: file, firstLine: line, text: raw}, raw})
	}
}

// yamlDocuments reads values as kubectl does, by YAML 1.1: "yes" is true and 0644 is octal.
func yamlDocuments(file string, text []byte) (docs []document, _ error) {
	if bytes.HasPrefix(text, []byte("%")) || bytes.Contains(text, []byte("\n%")) {
		text = directives.ReplaceAll(text, nil)
	}
	var ends []int
	offset := 0
	for line := range bytes.Lines(text) {
		if rest, ok := bytes.CutPrefix(line, []byte("---")); ok && (len(rest) == 0 || bytes.ContainsAny(rest[:1], " \t\n")) {
			if ends = append(ends, offset); len(ends) > maxDocuments {
				return nil, &Error{file, lineAt(text, offset), errTooMany}
			}
		}
		offset += len(line)
	}
	start, line, total := 0, 1, 0
	for _, end := range append(ends, len(text)) {
		src := source{file: file, firstLine: line, text: text[start:end]}
		start, line = end, line+bytes.Count(src.text, []byte("\n"))
		converted, err := toJSON(src.text)
		if total += len(converted); total > maxTotal {
			return nil, &Error{file, src.firstLine, errTooMuch}
		} else if errors.Is(err, errTooLarge) {
			return nil, &Error{file, src.firstLine, err}
		} else if err != nil {
			return nil, syntaxError(src, err)
		}
		docs = append(docs, document{src, converted})
	}
	return docs, nil
}

// toJSON adds two checks to the conversion, which writes out aliases without bound, and drops what follows the first value.
func toJSON(text []byte) ([]byte, error) {
	if len(text) > maxDocument {
		return nil, errTooLarge
	}
	decoder := yamlv3.NewDecoder(bytes.NewReader(text))
	var node yamlv3.Node
	parsed := decoder.Decode(&node) == nil // If not, the conversion has the better error.
	if parsed && writtenOut(&node, map[*yamlv3.Node]int{}) > maxDocument {
		return nil, errTooLarge
	}
	converted, err := yaml.YAMLToJSON(text)
	if err == nil && parsed {
		if err = decoder.Decode(&node); errors.Is(err, io.EOF) {
			err = nil
		}
	}
	return converted, err
}

// slips are common causes of a syntax error that the parser's own message does not name.
var slips = []struct {
	sign *regexp.Regexp
	hint string
}{
	{regexp.MustCompile("(?m)^```"), "remove the Markdown fence"},
	{regexp.MustCompile(`(?m)^\s*//`), "// starts no comment in JSON or YAML"},
	{regexp.MustCompile(`(?m)(^ *|:)\x{a0}`), "replace the no-break space with a plain one"},
	{regexp.MustCompile(`(?m)^ *\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`\{\{`), "if this is a template, render it first"},
}

func syntaxError(src source, err error) error {
	parts := yamlError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	for _, slip := range slips {
		// The parser notices a slip on its line or a little later. Some of its errors have no line.
		lines := lineCounter{text: src.text}
		for _, at := range slip.sign.FindAllIndex(src.text, maxDocuments) {
			if found := lines.at(at[1]); line == 0 || found >= line-2 && found <= line+1 {
				return errorAt(src.file, src.firstLine+found-1, "not valid YAML: %s (%s)", parts[2], slip.hint)
			}
		}
	}
	return errorAt(src.file, src.firstLine+max(line, 1)-1, "not valid YAML: %s", parts[2])
}
