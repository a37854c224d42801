# The names, rights and fields of what kubernetes-worker applies for ingress=true
# with a default certificate. POOL stands for the application.
kind: List
apiVersion: v1
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: ingress-nginx-POOL, labels: {cdk-POOL-ingress: "true"}}}
  - apiVersion: v1
    kind: Secret
    type: Opaque
    metadata:
      <<: &at-home
        namespace: ingress-nginx-POOL
        labels: &labels
          <<: &pods {app.kubernetes.io/name: ingress-nginx-POOL, app.kubernetes.io/part-of: ingress-nginx-POOL}
          cdk-POOL-ingress: "true"
      name: default-ssl-certificate
    data: {tls.crt: Y2VydA==, tls.key: a2V5}
  - {apiVersion: v1, kind: ConfigMap, metadata: {<<: *at-home, name: nginx-configuration}, data: {use-forwarded-headers: "false"}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {<<: *at-home, name: tcp-services}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {<<: *at-home, name: udp-services}}
  - {apiVersion: v1, kind: ServiceAccount, metadata: {<<: *at-home, name: &account nginx-ingress-serviceaccount-POOL}}
  - apiVersion: &rbac rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: nginx-ingress-clusterrole-POOL, labels: *labels}
    rules:
      - {apiGroups: [""], resources: [configmaps, endpoints, namespaces, pods, secrets], verbs: [list, watch]}
      - {apiGroups: [""], resources: [nodes, services], verbs: &read [get, list, watch]}
      - &events {apiGroups: [""], resources: [events], verbs: [create, patch]}
      - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch]}
      - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: *read}
      - &classes {apiGroups: [networking.k8s.io], resources: [ingresses, ingressclasses], verbs: *read}
      - {apiGroups: [networking.k8s.io], resources: [ingresses/status], verbs: [update]}
  - apiVersion: *rbac
    kind: Role
    metadata: {<<: *at-home, name: nginx-ingress-role-POOL}
    rules:
      - *events
      - *classes
      - {apiGroups: [""], resources: [namespaces], verbs: [get]}
      - {apiGroups: [""], resources: [configmaps, endpoints, pods, secrets, services], verbs: *read}
      - {apiGroups: [""], resources: [configmaps], verbs: [create]}
      - {apiGroups: [""], resources: [configmaps], resourceNames: [ingress-controller-leader], verbs: [get, update]}
      - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
      - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [ingress-controller-leader], verbs: [get, update]}
      - {apiGroups: [extensions], resources: [ingresses], verbs: *read}
      - {apiGroups: [extensions, networking.k8s.io], resources: [ingresses/status], verbs: [update]}
  - apiVersion: *rbac
    kind: RoleBinding
    metadata: {<<: *at-home, name: nginx-ingress-role-nisa-binding-POOL}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nginx-ingress-role-POOL}
    subjects: &subjects [{kind: ServiceAccount, namespace: ingress-nginx-POOL, name: *account}]
  - apiVersion: *rbac
    kind: ClusterRoleBinding
    metadata: {name: nginx-ingress-clusterrole-nisa-binding-POOL, labels: *labels}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nginx-ingress-clusterrole-POOL}
    subjects: *subjects
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata:
      name: nginx-ingress-controller-POOL
      namespace: ingress-nginx-POOL
      labels: {<<: *labels, juju-application: nginx-ingress-POOL, cdk-restart-on-ca-change: "true"}
    spec:
      selector: {matchLabels: *pods}
      template:
        metadata: {labels: *pods, annotations: {prometheus.io/port: "10254", prometheus.io/scrape: "true"}}
        spec:
          serviceAccountName: *account
          nodeSelector: {juju-application: POOL}
          hostNetwork: true
          terminationGracePeriodSeconds: 60
          containers:
            - name: nginx-ingress-controllerPOOL
              image: registry.example/ingress-nginx/controller:v1.11.5
              args: [/nginx-ingress-controller, --configmap=$(POD_NAMESPACE)/nginx-configuration]
              securityContext: {runAsUser: 101, capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}}
              env: [{name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}]
              ports: [{name: http, containerPort: 80}, {name: https, containerPort: 443}]
              livenessProbe: &probe {httpGet: {path: /healthz, port: 10254}}
              readinessProbe: *probe
  - apiVersion: networking.k8s.io/v1
    kind: IngressClass
    metadata: {name: nginx-ingress-controller, labels: *labels, annotations: {ingressclass.kubernetes.io/is-default-class: "true"}}
    spec: {controller: k8s.io/ingress-nginx}
