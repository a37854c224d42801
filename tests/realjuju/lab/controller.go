package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/muster-charm/muster/tests/realjuju/charmfile"
)

// controllerCharm takes the place of the one that Juju would fetch.
var controllerCharm = charmfile.Files{
	"metadata.yaml": "name: juju-controller\nsummary: Does nothing\ndescription: Does nothing\n",
	"config.yaml":   "options: {is-juju: {type: boolean}, identity-provider-url: {type: string}, controller-url: {type: string}}\n",
	"dispatch":      "#!/bin/sh\n",
}

// bootstrap starts a controller, and points lab's own environment at it.
func (l *lab) bootstrap(ctx context.Context) error {
	for name, value := range map[string]string{
		"HOME":       filepath.Join(l.dir, "home"),
		"JUJU_DATA":  filepath.Join(l.dir, "home", "juju"),
		"PATH":       filepath.Join(l.dir, "bin") + ":" + os.Getenv("JUJU_BIN") + ":" + os.Getenv("PATH"),
		"JUJU_MODEL": "", "JUJU_CONTROLLER": "", "SSH_AUTH_SOCK": "",
		"no_proxy": "*", "NO_PROXY": "*",
		"MUSTER_LAB": "http://" + service,
	} {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	charm := filepath.Join(l.dir, "controller.charm")
	if err := controllerCharm.Write(charm); err != nil {
		return err
	}
	address, err := l.add(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "Bootstrapping a controller on", address)
	// Juju's stores are given lab's own address, where they are not found. With
	// no agent in the metadata source, the client uploads the one beside it.
	// A client that finds no JUJU_DATA would fetch the list of public clouds.
	return script(ctx, `
		mkdir -p "$1/streams/tools" "$JUJU_DATA"
		printf '%s\n' 'enable-os-refresh-update: false' 'enable-os-upgrade: false' 'disable-telemetry: true' \
			'image-metadata-defaults-disabled: true' 'container-image-metadata-defaults-disabled: true' \
			"charmhub-url: $MUSTER_LAB" "agent-metadata-url: $MUSTER_LAB" >"$1/defaults.yaml"
		juju bootstrap "manual/ubuntu@$2" lab --controller-charm-path "$3" --metadata-source "$1/streams" \
			--model-default "$1/defaults.yaml" --config mongo-memory-profile=low --config auditing-enabled=false`,
		l.dir, address, charm)
}
