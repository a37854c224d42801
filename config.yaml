options:
  # Tokens and pools.
  token-ttl:
    type: string
    default: 30d
    description: |
      The lifetime of a unit's tokens, such as `90d`, `12h` or `1h30m`; at least
      `1h`. A pool rotates when its oldest token has used half of it. `0` turns
      automatic rotation off.
  token-expiry:
    type: string
    default: soft
    description: |
      What happens to a unit's token that outlives `token-ttl`. With `soft` it
      still works and is listed as overdue, so a Juju outage takes no node down.
      With `hard` it is refused. A person's token is always refused after its TTL.
      A stricter setting leaves the tokens that it would end 30 minutes to rotate.
  rotation-overlap:
    type: string
    default: 10m
    description: |
      How long an old token stays valid after its successor is first seen in use
      or, if the old one was never used, after its successor is sent. This is a
      minimum: it goes at the next hook after that.
  token-delivery:
    type: string
    default: auto
    description: |
      How tokens reach related units. `auto` and `secrets` use a Juju secret for
      each unit of this model that sends `schema_vers`, as the stock worker does from
      1.32 on, and the databag for the others. `databag` never uses secrets.
  pools:
    type: string
    default: ""
    description: |
      A YAML list of rules for worker applications and pools of joined nodes. A rule has
      `match` (a glob on the name) and any of `labels` (a map), `taints` (a list of
      `key[=value]:Effect`), `client-role`, `ingress`, `name`, `token-ttl`,
      `token-expiry` and `free-after`. Every matching rule applies in order, and the last to set
      a value wins:

          - match: "*-gpu"
            labels: {node-role.kubernetes.io/gpu: ""}
            taints: ["nvidia.com/gpu=present:NoSchedule"]

  # The cluster.
  channel:
    type: string
    default: 1.35/stable
    description: |
      The snap channel of Kubernetes. The next minor version waits for the `upgrade`
      action; any other is refused. Not used while the `kubernetes` resource is attached.
  service-cidr:
    type: string
    default: 10.152.183.0/24
    description: |
      The address range of Services; for dual stack, an IPv4 and an IPv6 range
      separated by a comma. On a running cluster you can widen a range, or add one
      of the other family after it. A change that would strand Services is refused.
  dns_domain:
    type: string
    default: cluster.local
    description: The DNS domain of the cluster. A `dns-provider` relation overrides it.
  dns-provider:
    type: string
    default: auto
    description: |
      `auto` or `core-dns` runs CoreDNS in the cluster. `none` leaves cluster DNS
      to you, or to a charm on the `dns-provider` relation. Zones and forwarders of
      your own go in the ConfigMap `coredns-custom` of `kube-system`.
  coredns-image:
    type: string
    default: ""
    description: The whole name of the CoreDNS image. If empty, the release that goes with the Kubernetes version, from `image-registry`.
  image-registry:
    type: string
    default: rocks.canonical.com:443/cdk
    description: The registry and path that the CoreDNS and pause images come from. Workers use it too.
  default-cni:
    type: string
    default: ""
    description: The CNI application to use when several are related. If empty, the first by name.
  ignore-missing-cni:
    type: boolean
    default: false
    description: Do not block while no CNI is related or the `cni-plugins` resource is missing. Set it when you install them by other means.
  allow-privileged:
    type: string
    default: auto
    description: |
      Whether the API server accepts privileged containers: `true`, `false` or
      `auto`. With `auto` it does when the CNI or an NVIDIA runtime needs them.
  extra_sans:
    type: string
    default: ""
    description: More names and addresses for the API server's certificate, separated by spaces.
  loadbalancer-ips:
    type: string
    default: ""
    description: |
      Addresses or names of your own load balancers, separated by spaces. Each
      may have a port, as in 10.0.0.9:8443 or [fd00::9]:8443; the default is 6443.
      All go into the certificate; workers and kubeconfigs use the first.

  # Authentication, authorization and audit.
  authn-webhook-endpoint:
    type: string
    default: ""
    description: |
      The HTTPS URL of a TokenReview webhook to ask about tokens that Muster does
      not know. A token that starts with `muster_` is never sent there.
  authorization-mode:
    type: string
    default: Node,RBAC
    description: |
      The API server's authorizers, in order and separated by commas: `Node`,
      `RBAC`, `Webhook`, `ABAC`, `AlwaysAllow` or `AlwaysDeny`. `Webhook` needs
      `authorization-webhook-config-file`; `ABAC` needs `authorization-policy-file`
      in `api-extra-args`.
  authorization-webhook-config-file:
    type: string
    default: ""
    description: The kubeconfig of the `Webhook` authorizer. Give the file's content, not its path.
  audit-policy:
    type: string
    default: |
      apiVersion: audit.k8s.io/v1
      kind: Policy
      rules:
      # Leave out the cluster's routine reads.
      - level: None
        users: ["system:apiserver"]
        verbs: ["get", "list", "watch"]
      - level: None
        users: ["system:kube-proxy"]
        verbs: ["watch"]
        resources:
        - resources: ["endpoints", "services"]
      - level: None
        userGroups: ["system:nodes"]
        verbs: ["get"]
        resources:
        - resources: ["nodes"]
      - level: None
        users: ["system:unsecured"]
        namespaces: ["kube-system"]
        verbs: ["get"]
        resources:
        - resources: ["endpoints"]
      # Leave out the renewal of leases, which would be nine lines in ten.
      - level: None
        verbs: ["get", "update", "patch"]
        resources:
        - group: coordination.k8s.io
          resources: ["leases"]
      # Leave out the bodies that can hold a credential.
      - level: Metadata
        omitStages:
        - RequestReceived
        resources:
        - resources: ["secrets", "configmaps", "serviceaccounts/token"]
      # Record every other request once, with its body.
      - level: Request
        omitStages:
        - RequestReceived
    description: The API server's audit policy, as YAML. If empty, nothing is audited. The body of a TokenReview is never recorded.
  audit-webhook-config:
    type: string
    default: ""
    description: The kubeconfig of a server that receives audit events. Give the file's content, not its path.

  # The control plane's own nodes and services.
  labels:
    type: string
    default: node-role.kubernetes.io/control-plane=
    description: Labels of the control plane's Nodes, as `key=value` separated by spaces. `key=value-` removes a label. For workers, see `pools`.
  register-with-taints:
    type: string
    default: node-role.kubernetes.io/control-plane:NoSchedule
    description: |
      Taints that the control plane's Nodes get when they first register, as
      `key[=value]:Effect` separated by spaces.
  sysctl:
    type: string
    default: "{net.ipv4.conf.all.forwarding: 1, net.ipv4.conf.all.rp_filter: 1, net.ipv4.neigh.default.gc_thresh1: 128, net.ipv4.neigh.default.gc_thresh2: 28672, net.ipv4.neigh.default.gc_thresh3: 32768, net.ipv6.neigh.default.gc_thresh1: 128, net.ipv6.neigh.default.gc_thresh2: 28672, net.ipv6.neigh.default.gc_thresh3: 32768, fs.inotify.max_user_instances: 8192, fs.inotify.max_user_watches: 1048576, kernel.panic: 10, kernel.panic_on_oops: 1, vm.overcommit_memory: 1}"
    description: |
      Kernel settings, as a YAML map. Kubelet does not start without the default
      values of `kernel.panic`, `kernel.panic_on_oops` and `vm.overcommit_memory`.
  api-extra-args:
    type: string
    default: ""
    description: |
      Flags for kube-apiserver: `key=value` without dashes, separated by spaces, 32 KiB
      at most. A flag overrides Muster's, but adds to a list that the cluster relies on,
      such as `enable-admission-plugins`. A repeated key is passed on with each of its
      values, and a bare key means `true`. Put a value that holds
      spaces in single or double quotes; inside double quotes, write `\"` and `\\`
      for a quote and a backslash. Every other character stands for itself:

          profiling=false oidc-groups-prefix="corp sso:" enable-bootstrap-token-auth
  controller-manager-extra-args:
    type: string
    default: ""
    description: Flags for kube-controller-manager, written as in `api-extra-args`.
  scheduler-extra-args:
    type: string
    default: ""
    description: Flags for kube-scheduler, written as in `api-extra-args`.
  kubelet-extra-args:
    type: string
    default: ""
    description: Flags for the control plane's kubelets, written as in `api-extra-args`.
  proxy-extra-args:
    type: string
    default: ""
    description: Flags for the control plane's kube-proxy, written as in `api-extra-args`.
  kubelet-extra-config:
    type: string
    default: "{}"
    description: |
      A YAML map that is merged, at every depth, over the KubeletConfiguration of
      the control plane's nodes. For example, `{maxPods: 50}`.
  proxy-extra-config:
    type: string
    default: "{}"
    description: |
      A YAML map that is merged, at every depth, over the KubeProxyConfiguration
      of the control plane's nodes. For example, `{mode: nftables}`.

  # Declared so that existing bundles and clusters keep their settings.
  default-storage:
    type: string
    default: auto
    description: |
      The StorageClass to keep as the cluster's only default. `auto` leaves that to the storage charms and to you.
  enable-dashboard-addons:
    type: boolean
    default: false
    description: Not supported, as the Kubernetes Dashboard is archived. Muster neither installs nor removes it; use Headlamp.
  enable-metrics:
    type: boolean
    default: true
    description: |
      Run metrics-server, for `kubectl top` and autoscaling, and kube-state-metrics, for alerts and dashboards.
      `false` removes them. An installation of your own is left alone either way.
  enable-nvidia-plugin:
    type: string
    default: "false"
    description: Retired. Any value but `false` blocks the unit; deploy the NVIDIA GPU operator instead.
  encrypt-secrets:
    type: boolean
    default: true
    description: |
      Encrypt Secrets in etcd, under a key in the ledger. A change restarts the API servers in turn and rewrites every Secret.
      `false` rewrites them in clear before the key goes, or under the stock charm's key if the units have its file.
      A `vault-kv` relation, or an `encryption-provider-config` in `api-extra-args`, decides instead.
  ha-cluster-dns:
    type: string
    default: ""
    description: |
      DNS names in MAAS, separated by spaces, that hacluster points at a unit whose API server answers.
      Workers are given the first. Needs the `ha` relation, and excludes `ha-cluster-vip`.
  ha-cluster-vip:
    type: string
    default: ""
    description: |
      Virtual IPv4 or IPv6 addresses, separated by spaces, that hacluster keeps on a unit whose API server answers.
      Workers are given the first. Needs the `ha` relation, and excludes `ha-cluster-dns`.
  ignore-kube-system-pods:
    type: string
    default: ""
    description: |
      Starts of names, separated by spaces. The leader's status names every other pod in kube-system that is not ready.
      At most 256.
