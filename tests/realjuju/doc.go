// Package realjuju runs Muster under a real Juju controller: `make test-juju`.
// Its tests have the build tag realjuju, and docs/explanation/testing.md says
// what they need. Without the tag, only the manual's juju commands are checked.
package realjuju
