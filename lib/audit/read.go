package audit

import (
	"bufio"
	"encoding/json"
	"io/fs"
	"os"

	"github.com/juju/errors"
)

// Read visits each line of the trail, oldest first. It passes over a line that it cannot read.
func (t Trail) Read(visit func(Line)) error {
	for age := t.Backups; age >= 0; age-- {
		if err := readFile(t.file(age), visit); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return errors.Annotate(err, "cannot read the audit trail")
		}
	}
	return nil
}

func readFile(path string, visit func(Line)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	for lines.Scan() {
		var line Line
		if json.Unmarshal(lines.Bytes(), &line) == nil {
			visit(line)
		}
	}
	return lines.Err()
}
