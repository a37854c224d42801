package main

import (
	"fmt"
	"strings"

	"github.com/muster-charm/muster/charm/pack/packer"
	"github.com/muster-charm/muster/lib/hooktool"
)

// callBudget is 60, plus 3 for each of ten worker applications.
const callBudget = 90

// row is one target. One with no subject continues the row above.
type row struct {
	subject, target, measured string
	met                       bool
}

func targets(m *metrics) []row {
	atMost := func(subject, target, unit string, limit float64, format string, details ...any) row {
		value := m.of(unit)
		return row{subject, target, fmt.Sprintf(format, append([]any{value}, details...)...), value <= limit}
	}
	const megabyte = 1e6
	atTen, atMany := m.of("calls-at-10"), m.of("calls-at-5000")
	sealed, charm := m.of("sealed-bytes")/megabyte, m.of("charm-bytes")/megabyte
	reviews, throughput := m.of("reviews/s"), m.of("throughput-ratio")
	listed, tokens := m.of("listing-rows"), m.of("tokens")
	return []row{
		{"Hook-tool calls in the hook that serves one new worker", "The same at 10 workers as at 5,000", fmt.Sprintf("%.0f and %.0f", atTen, atMany), atTen == atMany},
		atMost("", "At most 60, plus 3 per application: 90", "calls-at-5000", callBudget, "%.0f"),
		atMost("Hook-tool calls in all the hooks of a join, with only a CA and etcd related", "At most 74, at any size", "join-calls", 74, "%.0f"),
		atMost("Other processes in that hook", "3 or fewer", "processes", 3, "%.0f"),
		atMost("That hook at 5,000 workers, hook tools aside", "At most 10 times the floor", "floor-ratio", 10, "%.1f times (%.0f ms; floor %.0f ms)", m.of("hook-ms"), m.of("floor-ms")),
		atMost("", "At most 12 times the hook at 500", "size-ratio", 12, "%.1f times (%.0f ms at 500)", m.of("hook-at-500-ms")),
		atMost("", "100 MB resident", "hook-resident-MB", 100, "%.0f MB"),
		atMost("A hook with nothing to do", "No write of any kind", "idle-writes", 0, "%.0f writes"),
		atMost("", "A relation hook: no more calls than a join", "idle-calls", atMany, "%.0f"),
		atMost("", "`update-status`: no more than a join's 90", "update-status-calls", callBudget, "%.0f"),
		atMost("", "`update-status` with 5,000 Nodes: 500 ms of CPU", "idle-with-nodes-ms", 500, "%.0f ms (%.0f ms if a pool has taints)", m.of("idle-with-taints-ms")),
		atMost("", "100 MB resident, with or without taints", "idle-resident-MB", 100, "%.0f MB"),
		atMost("200 workers that ask before the first hook", "At most 3 changes to `creds`", "creds-changes", 3, "%.0f"),
		{"Sealed ledger at 15,000 tokens", "2 MB or less", fmt.Sprintf("%.2f MB", sealed), sealed <= 2},
		{"Webhook at 15,000 tokens", "At least 5,000 reviews a second and half an empty handler's rate", fmt.Sprintf("%.0f reviews/s, %.0f%%", reviews, 100*throughput), reviews >= 5000 && throughput >= 0.5},
		atMost("", "A wrong token costs no more than a right one", "wrong-token-ratio", 1, "%.2f times"),
		atMost("", "40 MB resident", "peak-resident-MB", 40, "%.1f MB at its peak, %.1f MB between reloads", m.of("resident-MB")),
		atMost("", "No failed review during 100 reloads", "failed-reviews", 0, "%.0f failed"),
		atMost("`list-identities` at 15,000 tokens", "Inside the 131,071 bytes of one result", "listing-bytes", hooktool.MaxArgument, "%.0f bytes"),
		{"", "The whole listing in a file", fmt.Sprintf("%.0f of %.0f tokens", listed, tokens), listed == tokens},
		atMost("`list-events` over a full trail, 200 MiB, in its slowest format", "5 s", "events-s", 5, "%.1f s (%.1f s for one token; %.1f s for `list-identities at=`)", m.of("one-token-s"), m.of("holders-s")),
		atMost("", "100 MB resident", "events-resident-MB", 100, "%.0f MB"),
		atMost("500 machines that join at once", "All have working tokens within 30 s", "burst-seconds", 30, "%.1f s"),
		atMost("", "No hook and no restart", "burst-hooks-and-restarts", 0, "%.0f"),
		atMost("5,000 joined nodes, with their Nodes", "The webhook under 100 MB resident", "joined-resident-MB", 100, "%.0f MB at its peak"),
		atMost("", "No more hook-tool calls in a hook than with none", "joined-extra-calls", 0, "%.0f more"),
		{"The packed charm", "10 MB or less", fmt.Sprintf("%.1f MB", charm), charm <= packer.MaxSize/megabyte},
	}
}

// table is in Markdown, as docs/reference/performance.md holds it.
func table(rows []row) string {
	var out strings.Builder
	out.WriteString("| What | Target | Measured | Met |\n| --- | --- | --- | --- |\n")
	for _, r := range rows {
		met := "yes"
		if !r.met {
			met = "**no**"
		}
		fmt.Fprintf(&out, "| %s | %s | %s | %s |\n", r.subject, r.target, r.measured, met)
	}
	return out.String()
}
