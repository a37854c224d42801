# Machines that Juju does not manage. lib/claim has the protocol.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: joinednodes.muster.juju.is
spec:
  group: muster.juju.is
  scope: Cluster
  names: {kind: JoinedNode, plural: joinednodes, singular: joinednode}
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Pool, type: string, jsonPath: .status.pool}
        - {name: Addresses, type: string, jsonPath: .status.addresses}
        - {name: Join token, type: string, jsonPath: .status.joinToken}
        - {name: Age, type: date, jsonPath: .status.joined}
      schema:
        # It takes nothing that a daemon could fail to read.
        openAPIV3Schema:
          type: object
          description: A machine's claim to a node name. Deleting it ends the machine's tokens.
          properties:
            spec:
              type: object
              properties:
                addresses: &texts {type: array, items: &text {type: string}}
                tokens:
                  type: object
                  properties:
                    kubelet: &digest
                      type: object
                      properties:
                        id: *text
                        sha256: {type: string, pattern: "^[0-9a-f]{64}$"}
                    proxy: *digest
            status:
              type: object
              properties:
                id: *text
                node: *text
                pool: *text
                joinToken: *text
                joined: &time {type: string, format: date-time, pattern: "^[-0-9]+T[:0-9]+Z$"}
                generation: &count {type: integer, format: int64, minimum: 0}
                serial: *count
                addresses: *texts
                asked: *texts
                pairs:
                  type: array
                  items:
                    type: object
                    properties: {kubelet: *digest, proxy: *digest, issued: *time, generation: *count, ends: *time}
                due: {type: boolean}
                daemon: *text
                stamp:
                  type: object
                  properties: {key: *text, mac: {type: string, format: byte}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: muster-claims
webhooks:
  - name: claims.muster.juju.is
    clientConfig:
      url: {{quote .URL}}
      caBundle: {{quote .CABundle}}
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 10
    rules:
      - {apiGroups: [muster.juju.is], apiVersions: [v1], resources: [joinednodes], operations: [CREATE, UPDATE]}
    matchConditions:
      # What anyone else writes gets no stamp, and so counts for nothing.
      - name: is-machine
        expression: request.userInfo.groups.exists(g, g in ['muster:joiners', 'muster:joined'])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: muster-addresses
webhooks:
  - name: addresses.muster.juju.is
    clientConfig:
      url: {{quote .URL}}
      caBundle: {{quote .CABundle}}
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 10
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes, nodes/status], operations: [CREATE, UPDATE]}
    matchConditions:
      - name: is-member
        expression: "'muster:joined' in request.userInfo.groups"
      - name: changes-addresses
        expression: request.operation == 'CREATE' || object.?status.?addresses.orValue([]) != oldObject.?status.?addresses.orValue([])
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster:joiners
rules:
  - {apiGroups: [muster.juju.is], resources: [joinednodes], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: muster:joiners
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "muster:joiners"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "muster:joiners"}
---
# RBAC cannot say "its own claim"; admission does.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster:joined
rules:
  - {apiGroups: [muster.juju.is], resources: [joinednodes], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: muster:joined
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "muster:joined"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "muster:joined"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "muster:join-settings", namespace: kube-system}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [muster-join], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "muster:join-settings", namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "muster:join-settings"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "muster:joiners"}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "muster:joined"}
