# The names are those of cdk-addons, so that either can take over the other's objects.
# Only its Deployment is another, since its name and selector carry a version.
apiVersion: v1
kind: ServiceAccount
metadata: {name: metrics-server, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "system:metrics-server"}
rules:
  - {apiGroups: [""], resources: [nodes/metrics], verbs: [get]}
  - {apiGroups: [""], resources: [nodes, pods], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "system:metrics-server"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:metrics-server"}
subjects: [{kind: ServiceAccount, name: metrics-server, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "metrics-server:system:auth-delegator"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
subjects: [{kind: ServiceAccount, name: metrics-server, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: metrics-server-auth-reader, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects: [{kind: ServiceAccount, name: metrics-server, namespace: kube-system}]
---
# Whoever may view a namespace's pods may run kubectl top on them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster:metrics-reader
  labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
rules:
  - {apiGroups: [metrics.k8s.io], resources: [pods], verbs: [get, list]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: metrics-server-kubelet-ca, namespace: kube-system}
data:
  ca.crt: {{quote .CA}}
---
# The number of replicas is not given, so that it is the operator's to scale.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: metrics-server
  namespace: kube-system
  labels: {k8s-app: metrics-server}
spec:
  selector:
    matchLabels: {k8s-app: metrics-server, app.kubernetes.io/name: metrics-server}
  template:
    metadata:
      labels: {k8s-app: metrics-server, app.kubernetes.io/name: metrics-server}
      # It reads the CA only when it starts.
      annotations: {muster.juju.is/kubelet-ca: {{quote .CADigest}}}
    spec:
      serviceAccountName: metrics-server
      priorityClassName: system-cluster-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      containers:
        - name: metrics-server
          image: {{quote (print .Registry "/metrics-server/metrics-server:v0.8.0")}}
          args:
            - --secure-port=10250
            - --cert-dir=/tmp
            - --metric-resolution=15s
            - --kubelet-use-node-status-port
            - {{quote (print "--kubelet-preferred-address-types=" .AddressTypes)}}
            - {{if .CA}}--kubelet-certificate-authority=/etc/kubelet-ca/ca.crt{{else}}--kubelet-insecure-tls{{end}}
          ports:
            - {name: https, containerPort: 10250, protocol: TCP}
          # It grows with the cluster, so it has no limit.
          resources:
            requests: {cpu: 100m, memory: 200Mi}
          livenessProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: kubelet-ca, mountPath: /etc/kubelet-ca, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: kubelet-ca, configMap: {name: metrics-server-kubelet-ca}}
---
apiVersion: v1
kind: Service
metadata: {name: metrics-server, namespace: kube-system}
spec:
  selector: {k8s-app: metrics-server}
  ports:
    - {port: 443, targetPort: https, protocol: TCP}
---
# The pod makes its own serving certificate, which no CA has signed.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.metrics.k8s.io}
spec:
  group: metrics.k8s.io
  version: v1beta1
  service: {name: metrics-server, namespace: kube-system}
  insecureSkipTLSVerify: true
  groupPriorityMinimum: 100
  versionPriority: 100
