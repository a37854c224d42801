# Each API server calls the daemon on its own loopback, and fails closed. The match
# conditions keep the daemon out of every request that it has no say in: a Node's
# heartbeat and status, controllers, and administrators.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: muster-nodes
webhooks:
  - name: kubelets.muster.juju.is
    clientConfig: &daemon
      url: {{quote .URL}}
      caBundle: {{quote .CABundle}}
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 5
    reinvocationPolicy: IfNeeded
    rules:
      # An update of the status can change labels and annotations too.
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes, nodes/status], operations: [CREATE, UPDATE]}
    matchConditions:
      - &kubelet
        name: is-kubelet
        expression: request.userInfo.groups.exists(g, g.startsWith('muster:nodes:'))
      - name: registers-or-relabels
        expression: >-
          request.operation == 'CREATE' ||
          object.metadata.?labels.orValue({}) != oldObject.metadata.?labels.orValue({}) ||
          ['muster.juju.is/unit', 'muster.juju.is/assigned'].exists(key,
          object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key])
  # This one changes a new Node after the one above has seen it, which has that one called
  # again, after NodeRestriction's last look. Only then can it add the trusted labels.
  - name: registration.muster.juju.is
    clientConfig: *daemon
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 5
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [CREATE]}
    matchConditions: [*kubelet]
  - name: clients.muster.juju.is
    clientConfig: *daemon
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 5
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes, nodes/status], operations: [CREATE, UPDATE, DELETE]}
    matchConditions:
      # RBAC says who is narrow, so there is no moment at which the two disagree.
      - name: is-narrow-client
        expression: >-
          request.userInfo.groups.exists(g, g.startsWith('muster:clients:')) &&
          !authorizer.group('*').resource('*').check('*').allowed()
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: muster-objects
webhooks:
  # The writes of a pool's own role, muster:node:<application>.
  - name: objects.muster.juju.is
    clientConfig: &daemon
      url: {{quote .URL}}
      caBundle: {{quote .CABundle}}
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 5
    rules:
      - {apiGroups: [""], resources: [namespaces, configmaps, secrets, serviceaccounts], apiVersions: [v1], operations: &writes [CREATE, UPDATE, DELETE]}
      - {apiGroups: [apps], resources: [daemonsets, deployments], apiVersions: [v1], operations: *writes}
      - {apiGroups: [networking.k8s.io], resources: [ingressclasses], apiVersions: [v1], operations: *writes}
      - {apiGroups: [policy], resources: [poddisruptionbudgets], apiVersions: [v1], operations: *writes}
      - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings, clusterroles, clusterrolebindings], apiVersions: [v1], operations: *writes}
    matchConditions:
      - name: is-narrow-client
        expression: >-
          request.userInfo.groups.exists(g, g.startsWith('muster:clients:')) &&
          !authorizer.group('*').resource('*').check('*').allowed()
      # Only that role has stockobjects. A request can outlast the role that let it in, so one that
      # no role allows any longer is checked too. An operation has two verbs, and an expression two checks.
      - name: has-own-role-or-lacks-one-verb
        expression: >-
          request.userInfo.groups.exists(g, g.startsWith('muster:clients:')) &&
          (authorizer.group('muster.juju.is').resource('stockobjects').check('write').allowed() ||
          !authorizer.requestResource.check({'CREATE': 'create', 'UPDATE': 'update', 'DELETE': 'delete'}[request.operation]).allowed())
      - name: has-own-role-or-lacks-the-other
        expression: >-
          request.userInfo.groups.exists(g, g.startsWith('muster:clients:')) &&
          (authorizer.group('muster.juju.is').resource('stockobjects').check('write').allowed() ||
          !authorizer.requestResource.check({'CREATE': 'create', 'UPDATE': 'patch', 'DELETE': 'deletecollection'}[request.operation]).allowed())
  # calico's agent runs on every worker and may patch any Node's status, which can change its metadata too.
  # It is held to the status of the Node that its pod is on.
  - name: calico.muster.juju.is
    clientConfig: *daemon
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 5
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes/status], operations: [UPDATE]}
    matchConditions:
      - name: calico-overreaches
        expression: >-
          request.userInfo.username == 'system:serviceaccount:kube-system:calico-node' &&
          (request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]).exists(node, node != request.name) ||
          object.metadata.?ownerReferences != oldObject.metadata.?ownerReferences ||
          object.metadata.?finalizers != oldObject.metadata.?finalizers ||
          object.metadata.?labels.orValue({}) != oldObject.metadata.?labels.orValue({}) ||
          ['muster.juju.is/unit', 'muster.juju.is/assigned'].exists(key,
          object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key]))
