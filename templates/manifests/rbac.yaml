# kubectl logs and exec: the API server reaches kubelets as the CN of client.crt.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: apiserver-kubelet-api-admin
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kubelet-api-admin"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:kube-apiserver"}
---
# What metrics tokens may scrape.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:cos
rules:
  - {apiGroups: [""], resources: [nodes/metrics], verbs: [get]}
  - {nonResourceURLs: [/metrics], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:cos
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:cos"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:cos"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "system:cos", namespace: kube-system}
rules:
  - {apiGroups: [""], resources: [services/proxy], resourceNames: ["kube-state-metrics:8080", "kube-state-metrics:8081"], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "system:cos", namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "system:cos"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:cos"}
---
# Each pool is given this in the namespace of its own ingress.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster:ingress-certificate
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [default-ssl-certificate], verbs: [get, patch]}
---
# The narrowest client-role: what a stock worker needs to label its Node. RBAC cannot
# say "its own Node"; admission.yaml does.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster:worker
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
