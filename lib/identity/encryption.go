package identity

import "github.com/muster-charm/muster/lib/encryption"

// PlanEncryption puts a plan for the Secrets in force.
func (d *Draft) PlanEncryption(p encryption.Plan) {
	if !p.Equal(d.Encryption) {
		d.Encryption, d.changed = p, true
	}
}
