# One object of each kind that every unit of calico applies. SUBNET stands for
# the subnet of the unit's machine, which the hash depends on too.
kind: List
apiVersion: v1
items:
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: &controllers {name: calico-kube-controllers, namespace: kube-system}
    spec: {maxUnavailable: 1, selector: &selector {matchLabels: {k8s-app: calico}}}
  - {apiVersion: v1, kind: ServiceAccount, metadata: &node {name: calico-node, namespace: kube-system}}
  - {apiVersion: v1, kind: Secret, type: Opaque, metadata: {name: calico-etcd-secrets, namespace: kube-system}, data: {etcd-key: a2V5}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: calico-config, namespace: kube-system}, data: {veth_mtu: "0"}}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: calico-node}
    rules:
      - {apiGroups: [""], resources: [pods, nodes, namespaces], verbs: [get]}
      - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: calico-node}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: calico-node}
    subjects: [{<<: *node, kind: ServiceAccount}]
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: *node
    spec:
      selector: *selector
      template:
        metadata: &pod {labels: {k8s-app: calico}, annotations: {juju.is/manifest-hash: hash of SUBNET}}
        spec:
          serviceAccountName: calico-node
          hostNetwork: true
          tolerations: [{operator: Exists}]
          containers:
            - name: calico-node
              image: registry.example/calico/node:v3.27.4
              securityContext: {privileged: true}
              env: [{name: IP, value: autodetect}, {name: IP_AUTODETECTION_METHOD, value: cidr=SUBNET}]
  - apiVersion: apps/v1
    kind: Deployment
    metadata: *controllers
    spec:
      selector: *selector
      template:
        metadata: *pod
        spec:
          containers: [{name: calico-kube-controllers, image: "registry.example/calico/kube-controllers:v3.27.4"}]
