package main

import (
	"regexp"
	"slices"
	"strings"
)

var heading = regexp.MustCompile(`\S+ *`)

// keepColumns narrows an aligned table of ASCII text to fit a terminal.
func keepColumns(table string, names ...string) string {
	header, _, _ := strings.Cut(table, "\n")
	columns := slices.DeleteFunc(heading.FindAllStringIndex(header, -1), func(span []int) bool {
		return !slices.Contains(names, strings.TrimSpace(header[span[0]:span[1]]))
	})
	var narrow strings.Builder
	for line := range strings.Lines(table) {
		if strings.HasPrefix(line, " ") { // It carries on the row above.
			continue
		}
		line = strings.TrimSuffix(line, "\n")
		var row string
		for _, span := range columns {
			end := span[1]
			if end == len(header) { // The last column is not padded.
				end = len(line)
			}
			row += line[min(span[0], len(line)):min(end, len(line))]
		}
		narrow.WriteString(strings.TrimRight(row, " ") + "\n")
	}
	return narrow.String()
}

// shellWord quotes a path if a shell would take it apart.
func shellWord(path string) string {
	if !strings.ContainsAny(path, " \t\n'\"\\$`&|;<>()*?[]{}#!~") {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
