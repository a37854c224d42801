package encryption

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/encryption"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/words"
)

const (
	// batchTime is how long one hook rewrites for, so that a revocation is not kept waiting.
	batchTime = 20 * time.Second
	// maxQueue is how many Secrets may be left over before no more are listed.
	maxQueue = 250
)

// progress is how far the leader has got with a rewrite. Sharing it wakes the
// leader for the next batch, and lets another leader carry on.
type progress struct {
	// Step is that of the plan.
	Step uint64 `json:"step"`
	// Queue are the Secrets that have been listed, and not yet rewritten.
	Queue []string `json:"queue,omitempty"`
	// Continue leads to the Unlisted ones, unless all are Listed.
	Continue string `json:"continue,omitempty"`
	Unlisted int    `json:"unlisted,omitempty"`
	Listed   bool   `json:"listed,omitempty"`
	Done     int    `json:"done,omitempty"`
}

var sharedProgress = reactive.Fact(func(u *reactive.Unit) (p progress, err error) {
	bag, err := model.SharedBag(u)
	if json.Unmarshal([]byte(bag[bagKey]), &p) != nil {
		return progress{}, err
	}
	return p, err
})

// finished returns the step for which every Secret has been rewritten, or zero.
func (p progress) finished() uint64 {
	if p.Listed && len(p.Queue) == 0 {
		return p.Step
	}
	return 0
}

func (p progress) share(u *reactive.Unit) error {
	peers, err := model.PeerRelation(u)
	if err != nil {
		return err
	}
	var text []byte
	if p.Step != 0 {
		text, _ = json.Marshal(p) // It is plain data.
	}
	_, err = u.Juju.UpdateAppBag(peers, hooktool.Bag{bagKey: string(text)})
	return err
}

// moveSecrets shows on every unit how far a plan has got, and on the leader rewrites the next batch.
func (f Feature) moveSecrets(u *reactive.Unit, l *identity.Ledger) error {
	plan := l.Encryption
	if !plan.Used || plan.Settled() {
		return noteSpareKey(u, plan)
	}
	doing := "encrypting Secrets"
	if plan.Goal() == encryption.Clear {
		doing = "decrypting Secrets"
	}
	reports, err := allReports(u, l)
	if err != nil {
		return err
	}
	if behind := reports.Behind(plan); len(behind) > 0 {
		u.Warn("%s: waiting for %s to load the keys", doing, words.List(behind, words.InStatus))
		return nil
	}
	p, err := sharedProgress(u)
	if err != nil || !plan.Rewriting() {
		return err
	}
	if p.Step != plan.Step {
		p = progress{Step: plan.Step}
	}
	if model.IsLeader(u) == nil && p.finished() == 0 {
		err = reactive.With(f.API, p.rewriteBatch)(u)
	}
	if p.Done > 0 {
		doing += ": " + p.String()
	}
	u.Warn("%s", doing)
	return err
}

// noteSpareKey tells the operator when Muster's keys may leave their own configuration.
func noteSpareKey(u *reactive.Unit, plan encryption.Plan) error {
	last, err := lastStart(u)
	if last.Operators && last.Writes == plan.Write && !plan.Write.IsMusters() && slices.ContainsFunc(last.Reads, encryption.Ref.IsMusters) {
		u.Warn("no Secret needs Muster's keys any more: remove them from %s", last.Path)
	}
	return err
}

func (p progress) String() string {
	return fmt.Sprintf("%d of %d rewritten", p.Done, p.Done+len(p.Queue)+p.Unlisted)
}

// rewriteBatch puts a Secret that is refused at the back, so that it holds up no other.
func (p *progress) rewriteBatch(u *reactive.Unit, client *kube.Client) error {
	moved, deadline := false, u.Now().Add(batchTime)
	if !p.Listed && len(p.Queue) < maxQueue {
		page, err := client.SecretNames(u.Context(), p.Continue)
		if err != nil {
			return err
		}
		p.Queue, p.Continue, p.Listed, moved = slices.Concat(page.Names, p.Queue), page.Continue, page.Continue == "", true
		p.Unlisted = page.Remaining
	}
	var refused []string
	var refusal error
	for before := p.Done; len(p.Queue) > 0 && u.Now().Before(deadline); p.Queue, moved = p.Queue[1:], moved || p.Done > before {
		if err := client.RewriteSecret(u.Context(), p.Queue[0]); err != nil {
			refused, refusal = append(refused, p.Queue[0]), cmp.Or(refusal, err)
		} else {
			p.Done++
		}
	}
	p.Queue = slices.Concat(p.Queue, refused)
	if moved { // Otherwise the leader would wake itself for ever.
		if err := p.share(u); err != nil {
			return err
		}
	}
	if refusal == nil || errors.Is(refusal, kube.Unavailable) && client.Ready(u.Context()) != nil {
		return refusal
	}
	u.RunAgain()
	return reactive.Blocked("%v: allow its update, or delete it", refusal)
}
