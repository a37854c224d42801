// Package realjuju holds the manual's juju commands to what Juju and the charm accept.
package realjuju
