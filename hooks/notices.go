package hooks

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
)

// A notice tells of something that a hook has already put right. The next hook
// would see no trace of it, so it is kept long enough for an operator to.
const (
	noticesFile = host.StateDir + "/notices.json"
	noticeLife  = 24 * time.Hour
	maxNotices  = 3
)

type keptNotice struct {
	Text string    `json:"text"`
	Time time.Time `json:"time"`
}

func notice(u *reactive.Unit, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	u.Warn("%s", text)
	kept := currentNotices(u)
	if slices.ContainsFunc(kept, func(n keptNotice) bool { return n.Text == text }) {
		return
	}
	kept = append(kept, keptNotice{Text: text, Time: u.Now().UTC()})
	// A notice that cannot be logged or kept still shows in this hook's status.
	_ = u.Juju.Log(hooktool.Warning, text)
	if data, err := json.Marshal(kept[max(0, len(kept)-maxNotices):]); err == nil {
		_, _ = u.Host.WriteFile(noticesFile, data, 0o600)
	}
}

func currentNotices(u *reactive.Unit) []keptNotice {
	var kept []keptNotice
	if data, err := u.Host.ReadFile(noticesFile); err != nil || json.Unmarshal(data, &kept) != nil {
		return nil
	}
	return slices.DeleteFunc(kept, func(n keptNotice) bool { return u.Now().Sub(n.Time) >= noticeLife })
}

var repeatNotices = reactive.Handler{
	Name: "repeat-notices",
	Run: func(u *reactive.Unit) error {
		for _, n := range currentNotices(u) {
			u.Warn("%s", n.Text)
		}
		return nil
	},
}
