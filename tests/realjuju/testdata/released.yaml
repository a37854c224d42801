# The released charm must be told to leave a container's kernel alone.
applications:
  kubernetes-control-plane:
    options:
      sysctl: "{}"
      kubelet-extra-config: "{featureGates: {KubeletInUserNamespace: true}, protectKernelDefaults: false}"
      proxy-extra-config: "{conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}, iptables: {localhostNodePorts: false}}"
