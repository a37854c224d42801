package machine

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const unitDir = "/etc/systemd/system"

// unitFile holds a unit's settings by "Section.Key", in the order of assignment.
type unitFile map[string][]string

// last returns the value of a setting that takes one.
func (f unitFile) last(key string) string {
	if values := f[key]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// list returns the names in a setting that takes a list.
func (f unitFile) list(key string) []string { return strings.Fields(strings.Join(f[key], " ")) }

// readUnit returns a unit's file followed by its drop-ins, or nothing if it has no file.
func (m *Machine) readUnit(name string) []string {
	path := m.Host.Path(unitDir + "/" + name)
	paths := []string{path}
	dropIns, _ := os.ReadDir(path + ".d") // Most units have none.
	for _, entry := range dropIns {
		if strings.HasSuffix(entry.Name(), ".conf") {
			paths = append(paths, filepath.Join(path+".d", entry.Name()))
		}
	}
	var texts []string
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil
		}
		texts = append(texts, string(text))
	}
	return texts
}

// parseUnit follows systemd.syntax(7). An empty assignment resets a setting.
func parseUnit(texts []string) (unitFile, error) {
	file := unitFile{}
	for _, text := range texts {
		section, continued := "", ""
		for line := range strings.SplitSeq(text+"\n", "\n") {
			line = strings.TrimSpace(line)
			if strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";") {
				continue
			}
			line, continued = continued+line, ""
			if backslashes := len(line) - len(strings.TrimRight(line, `\`)); backslashes%2 == 1 {
				continued = line[:len(line)-1] + " "
				continue
			}
			key, value, assigns := strings.Cut(line, "=")
			key, value = section+"."+strings.TrimSpace(key), strings.TrimSpace(value)
			switch {
			case line == "":
			case strings.HasPrefix(line, "[") && strings.HasSuffix(line, "]"):
				section = line[1 : len(line)-1]
			case !assigns || section == "":
				return nil, fmt.Errorf("%q is not an assignment in a section", line)
			case value == "":
				delete(file, key)
			default:
				file[key] = append(file[key], value)
			}
		}
	}
	return file, nil
}

var (
	escapePattern    = regexp.MustCompile(`^\\([abfnrtv\\"'s]|x[0-9a-fA-F]{2}|[0-7]{3}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})`)
	specifierPattern = regexp.MustCompile(`%[%a-zA-Z0-9]`)
	variablePattern  = regexp.MustCompile(`\$\$|\$\{[^}]*\}`)
)

// splitWords undoes systemd's quotes and C escapes, then resolves specifiers.
func splitWords(line string) ([]string, error) {
	var words []string
	var word strings.Builder
	var quote byte
	inWord := false
	for rest := line + " "; rest != ""; rest = rest[1:] {
		switch c := rest[0]; {
		case c == '\\':
			escape := escapePattern.FindString(rest)
			if escape == "" {
				return nil, fmt.Errorf("unknown escape %.2s", rest)
			}
			word.WriteString(unescape(escape))
			rest = rest[len(escape)-1:]
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote == 0 && (c == ' ' || c == '\t'):
			if inWord {
				words = append(words, word.String())
			}
			word.Reset()
			inWord = false
			continue
		default:
			word.WriteByte(c)
		}
		inWord = true
	}
	if quote != 0 {
		return nil, fmt.Errorf("unbalanced %c quote", quote)
	}
	for i, word := range words {
		// systemd would replace these or refuse the unit; none is meant to appear.
		for _, specifier := range specifierPattern.FindAllString(word, -1) {
			if specifier != "%%" {
				return nil, fmt.Errorf("specifier %s would be replaced", specifier)
			}
		}
		words[i] = strings.ReplaceAll(word, "%%", "%")
	}
	return words, nil
}

func unescape(escape string) string {
	switch escape {
	case `\s`:
		return " "
	case `\'`:
		return "'"
	}
	text, _ := strconv.Unquote(`"` + escape + `"`) // escapePattern admits only what Go also knows.
	return text
}

// command returns a service's arguments and environment, as in systemd.service(5).
func (f unitFile) command() (argv, env []string, err error) {
	if n := len(f["Service.ExecStart"]); n != 1 {
		return nil, nil, fmt.Errorf("the service has %d ExecStart= settings, want one", n)
	}
	if env, err = splitWords(strings.Join(f["Service.Environment"], " ")); err != nil {
		return nil, nil, err
	}
	words, err := splitWords(f.last("Service.ExecStart"))
	if err != nil {
		return nil, nil, err
	}
	if !filepath.IsAbs(words[0]) {
		return nil, nil, fmt.Errorf("%q is not an absolute path", words[0])
	}
	lookup := func(name string) string {
		for _, entry := range slices.Backward(env) {
			if value, ok := strings.CutPrefix(entry, name+"="); ok {
				return value
			}
		}
		return ""
	}
	argv = []string{words[0]} // The program's path is not expanded.
	for _, word := range words[1:] {
		if name, ok := strings.CutPrefix(word, "$"); ok && !strings.HasPrefix(name, "$") && !strings.HasPrefix(name, "{") {
			argv = append(argv, strings.Fields(lookup(name))...)
			continue
		}
		argv = append(argv, variablePattern.ReplaceAllStringFunc(word, func(match string) string {
			if match == "$$" {
				return "$"
			}
			return lookup(match[2 : len(match)-1])
		}))
	}
	return argv, env, nil
}
