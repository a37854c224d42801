package main

import (
	"context"
	"embed"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"

	"github.com/juju/errors"
)

// cloud-init needs python3-cffi-backend by a virtual name, which debootstrap cannot resolve.
const packages = "systemd,systemd-sysv,dbus,openssh-server,sudo,curl,iproute2,iptables,procps,containerd,runc,cloud-init,python3-cffi-backend"

// site holds what makes Debian pass for one of Juju's machines.
//
//go:embed site
var site embed.FS

// imageDir is a Debian root, which every machine lays its own files over. Its
// name changes with the packages.
func imageDir() (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "muster", fmt.Sprintf("machine-%08x", crc32.ChecksumIEEE([]byte(packages)))), err
}

func installImage(ctx context.Context) error {
	image, err := imageDir()
	if err != nil {
		return err
	}
	if _, err := os.Stat(image); err == nil {
		return nil
	}
	fmt.Fprintln(os.Stderr, "Installing Debian 12 in", image)
	return errors.Annotate(script(ctx, `
		rm -rf --one-file-system "$1.partial"
		unshare --mount debootstrap --variant=minbase --include="$2" bookworm "$1.partial"
		mv "$1.partial" "$1"`, image, packages), "cannot install the machines' system")
}

// writeSite makes the layer between the image and a machine's own files, and
// the client's SSH key, which that layer admits.
func (l *lab) writeSite(ctx context.Context) (err error) {
	if l.image, err = imageDir(); err != nil {
		return err
	}
	if err := os.CopyFS(l.dir, site); err != nil {
		return err
	}
	// ssh finds ~ in the password file, so only wrappers keep it out of the real one.
	return script(ctx, `
		cd "$1"
		mkdir -p bin home/.ssh site/snap/bin
		chmod +x site/usr/local/*bin/*
		ln -s "$MONGO_BIN/mongod" site/snap/bin/juju-db.mongod
		ssh-keygen -q -t ed25519 -N '' -f home/.ssh/id_ed25519
		cp home/.ssh/id_ed25519.pub site/etc/lab-key.pub
		printf '%s\n' "IdentityFile $1/home/.ssh/id_ed25519" "UserKnownHostsFile $1/home/.ssh/known_hosts" \
			'IdentityAgent none' 'StrictHostKeyChecking accept-new' 'LogLevel ERROR' >home/.ssh/config
		for program in ssh scp; do
			printf '#!/bin/sh\nexec %s -F "%s" "$@"\n' "$(command -v $program)" "$1/home/.ssh/config" >bin/$program
			chmod +x bin/$program
		done`, l.dir)
}
