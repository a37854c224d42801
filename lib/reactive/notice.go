package reactive

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/state"
)

const (
	noticeLife = 24 * time.Hour
	maxNotices = 3
)

type notice struct {
	Text string    `json:"text"`
	Time time.Time `json:"time"`
}

var notices = state.Named[[]notice]("notices.json")

// Notice tells of something that the hook has already put right. The next hook
// would see no trace of it, so it stays in the status for a day.
func (u *Unit) Notice(format string, args ...any) {
	text := u.line(fmt.Sprintf(format, args...))
	kept := currentNotices(u)
	if slices.ContainsFunc(kept, func(n notice) bool { return n.Text == text }) {
		return
	}
	u.Log(hooktool.Warning, text)
	kept = append(kept, notice{Text: text, Time: u.Now().UTC()})
	if notices.Save(u.Host, kept[max(0, len(kept)-maxNotices):]) != nil {
		u.Warn("%s", text) // It shows in this hook's status at least.
	}
}

func currentNotices(u *Unit) []notice {
	return slices.DeleteFunc(notices.Get(u.Host), func(n notice) bool { return u.Now().Sub(n.Time) >= noticeLife })
}

func noticeTexts(u *Unit) []string {
	var texts []string
	for _, n := range currentNotices(u) {
		texts = append(texts, n.Text)
	}
	return texts
}
