name: muster
description: Lets kubelet, kube-proxy and a container runtime run inside a LXD container.
config:
  security.privileged: "true"
  security.nesting: "true"
  linux.kernel_modules: ip_tables,ip6_tables,ip_vs,ip_vs_rr,ip_vs_sh,ip_vs_wrr,netlink_diag,nf_nat,overlay,rbd
  raw.lxc: |
    lxc.apparmor.profile=unconfined
    lxc.cap.drop=
    lxc.cgroup.devices.allow=a
    lxc.mount.auto=proc:rw sys:rw
devices:
  # Kubelet watches the kernel log for out-of-memory kills, and exits without it.
  kmsg:
    type: unix-char
    source: /dev/kmsg
    path: /dev/kmsg
