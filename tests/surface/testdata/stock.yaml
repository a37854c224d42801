# What a bundle, a script or a refresh can rely on in the stock charm of release 1.35.
endpoints: # role, interface and scope
  kube-control: provider kube-control global
  tokens: provider tokens global
  cos-agent: provider cos_agent global
  cni: provider kubernetes-cni container
  container-runtime: provider container-runtime container
  certificates: requirer tls-certificates global
  etcd: requirer etcd global
  loadbalancer-internal: requirer loadbalancer global
  loadbalancer-external: requirer loadbalancer global
  dns-provider: requirer kube-dns global
  external-cloud-provider: requirer external_cloud_provider global
  ha: requirer hacluster global
  vault-kv: requirer vault-kv global
  aws: requirer aws-integration global
  gcp: requirer gcp-integration global
  azure: requirer azure-integration global
  ceph-client: requirer ceph-client global
  openstack: requirer openstack-integration global
  keystone-credentials: requirer keystone-credentials global
  peer: peer kubernetes-control-plane-peer global
  coordinator: peer coordinator global

options: # The default, whose type is the option's. A map stands for a string that holds it as YAML.
  allow-privileged: auto
  api-extra-args: ""
  audit-policy:
    apiVersion: audit.k8s.io/v1
    kind: Policy
    rules:
      - {level: None, users: ["system:apiserver"], verbs: [get, list, watch]}
      - {level: None, users: ["system:kube-proxy"], verbs: [watch], resources: [{resources: [endpoints, services]}]}
      - {level: None, userGroups: ["system:nodes"], verbs: [get], resources: [{resources: [nodes]}]}
      - {level: None, users: ["system:unsecured"], namespaces: [kube-system], verbs: [get], resources: [{resources: [endpoints]}]}
      - {level: Request, omitStages: [RequestReceived]}
  audit-webhook-config: ""
  authn-webhook-endpoint: ""
  authorization-mode: Node,RBAC
  authorization-webhook-config-file: ""
  channel: 1.35/stable
  controller-manager-extra-args: ""
  default-cni: ""
  default-storage: auto
  dns-provider: auto
  dns_domain: cluster.local
  enable-dashboard-addons: true
  enable-metrics: true
  enable-nvidia-plugin: "false"
  extra_sans: ""
  ha-cluster-dns: ""
  ha-cluster-vip: ""
  ignore-kube-system-pods: ""
  ignore-missing-cni: false
  image-registry: rocks.canonical.com:443/cdk
  kubelet-extra-args: ""
  kubelet-extra-config: "{}"
  labels: node-role.kubernetes.io/control-plane=
  loadbalancer-ips: ""
  proxy-extra-args: ""
  proxy-extra-config: "{}"
  register-with-taints: node-role.kubernetes.io/control-plane:NoSchedule
  scheduler-extra-args: ""
  service-cidr: 10.152.183.0/24
  sysctl:
    fs.inotify.max_user_instances: 8192
    fs.inotify.max_user_watches: 1048576
    kernel.panic: 10
    kernel.panic_on_oops: 1
    net.ipv4.conf.all.forwarding: 1
    net.ipv4.conf.all.rp_filter: 1
    net.ipv4.neigh.default.gc_thresh1: 128
    net.ipv4.neigh.default.gc_thresh2: 28672
    net.ipv4.neigh.default.gc_thresh3: 32768
    net.ipv6.neigh.default.gc_thresh1: 128
    net.ipv6.neigh.default.gc_thresh2: 28672
    net.ipv6.neigh.default.gc_thresh3: 32768
    vm.overcommit_memory: 1

actions: # Parameters, all of them strings.
  apply-manifest: {required: [json]}
  cis-benchmark: {optional: [apply, config, release]}
  get-kubeconfig: {}
  namespace-create: {required: [name]}
  namespace-delete: {required: [name]}
  namespace-list: {}
  restart: {}
  upgrade: {}
  user-create: {required: [name], optional: [groups]}
  user-delete: {required: [name]}
  user-list: {}
