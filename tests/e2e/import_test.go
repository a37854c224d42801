package e2e_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-charm/muster/lib/tokenfile"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

func TestTheLargestFilesAreImportedWithin512MiB(t *testing.T) {
	runInTurn(t)
	c := cluster.Start(t, cluster.Options{Mode: cluster.Packed, Without: []string{"easyrsa", "etcd", "containerd", "calico"}, Unwatched: true})
	rows := func(count int, groups string) []byte {
		var file bytes.Buffer
		for i := range count {
			fmt.Fprintf(&file, "%s,user-%d,%d,\"%s\"\n", rand.Text(), i, i, groups)
		}
		return file.Bytes()
	}
	for _, file := range []struct {
		name, refusal string
		content       []byte
	}{
		{"too many lines", "limit", bytes.Repeat([]byte("x\n"), 8_500_000)},
		{"only faults", "", bytes.Repeat([]byte("x,y\n"), tokenfile.MaxLines)},
		{"every limit at once", "", rows(tokenfile.MaxLines, "a,b,c,"+strings.Repeat("d", 75))},
	} {
		c.Leader().WriteFile("/tmp/rows.csv", file.content)
		record := c.Leader().Run("import-tokens", juju.Params{"path": "/tmp/rows.csv"})
		if file.refusal == "" {
			assert.Empty(t, record.Failure, file.name)
			assert.Regexp(t, `\nand \d+ more$`, record.Results["skipped"], file.name)
		}
		assert.Contains(t, record.Failure, file.refusal, file.name)
		resident := c.Leader().Costs[record].Resident
		t.Logf("%s: %d MiB in, %d MiB resident", file.name, len(file.content)>>20, resident>>20)
		assert.Positive(t, resident, file.name)
		assert.Less(t, resident, 512<<20, file.name)
	}
}
