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
