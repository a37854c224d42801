# Tokens.
list-identities:
  description: |
    List every token with its holder, state and last use, but never its value.
    Runs on any unit. A listing past 100 kB is cut short, and written whole to a
    file on the unit.
  params:
    application:
      type: string
      description: Only the tokens of this application's units, or this pool's join tokens and joined nodes.
    node:
      type: string
      description: Only the tokens of the unit or joined node that has this name.
    unit:
      type: string
      description: Only the tokens of this unit, such as `kubernetes-worker/0`.
    role:
      type: string
      description: |
        Only tokens of this role: `kubelet`, `proxy`, `client`, `admin`,
        `controller-manager`, `scheduler`, `metrics`, `user` or `join`.
    state:
      type: string
      description: "Only tokens in this state: `pending`, `active`, `retiring`, `overdue` or `expired`."
    group:
      type: string
      description: Only tokens in this group, such as `system:masters`.
    at:
      type: [string, integer]
      description: |
        List instead the tokens that worked at a past time, each with the id of the
        action that issued it. Give a date in UTC such as `2026-03-03`, for any moment
        of that day; a time such as `2026-03-03T14:30:00Z`; or how long ago, such as `36h`.
    format:
      type: string
      default: table
      description: "`table`, `json`, `yaml` or `csv`."
  additionalProperties: false

list-events:
  description: |
    List what has happened to tokens and keys, oldest first, and check that no line
    of the audit trail was removed or altered. Runs on any unit. A listing past
    100 kB is cut short, and written whole to a file on the unit.
  params:
    since:
      type: [string, integer]
      description: "Only events from this time on: a date in UTC such as `2026-03-03`, a time such as `2026-03-03T14:30:00Z`, or how long ago, such as `36h`."
    until:
      type: [string, integer]
      description: Only events up to this time. A date takes in the whole of that day.
    holder:
      type: string
      description: Only the events of this unit, joined node, application, person or key.
    token-id:
      type: string
      description: Only the events of the token with this id.
    group:
      type: string
      description: Only the events of tokens in this group, such as `system:masters`.
    format:
      type: string
      default: table
      description: "`table`, `json`, `yaml` or `csv`."
  additionalProperties: false

diagnose:
  description: |
    Follow a unit from its request for tokens to its Node being ready, stop at the
    first step that failed, and give the cure. With neither `unit` nor `node`, check
    the control plane. Runs on any unit, and changes nothing. The results are
    `healthy` and `report`.
  params:
    unit:
      type: string
      description: The unit, such as `kubernetes-worker/0`.
    node:
      type: string
      description: The unit that asks for this node name, or the machine that joins under it.
  additionalProperties: false

rotate-tokens:
  description: |
    Give units or a person new tokens. Each old one works until its successor has
    been seen in use and `rotation-overlap` has passed. Name exactly one of `unit`,
    `application`, `node`, `user` and `all`. Runs on the leader.
  params:
    unit:
      type: string
      description: Rotate this unit's tokens.
    application:
      type: string
      description: Rotate the tokens of every unit of this application, or of every node that joined this pool.
    node:
      type: string
      description: Rotate the tokens of the unit or joined node that has this name. A name that was barred can join again.
    user:
      type: string
      description: Give this person a new token and kubeconfig, with the same name and groups.
    ttl:
      type: [string, integer]
      description: With `user`, how long the new token works, or `0` for no end. Without it, until the old one would have ended.
    all:
      type: boolean
      default: false
      description: Rotate the tokens of every unit and joined node. People's tokens and join tokens are left alone.
    reason:
      type: string
      description: Why, for the audit trail. At most 200 bytes. A rotation that is `queued` does not keep it.
    dry-run:
      type: boolean
      default: false
      description: Report what would be rotated, and change nothing.
  additionalProperties: false

revoke-tokens:
  description: |
    End tokens now, with no overlap. Name exactly one of `unit`, `application`,
    `node`, `token-id`, `joined-with` and `all`. A request that is already open, such
    as a watch, runs on until it ends. Runs on the leader.
  params:
    unit:
      type: string
      description: Revoke this unit's tokens.
    application:
      type: string
      description: Revoke the tokens of every unit of this application, or this pool's join tokens and joined nodes.
    node:
      type: string
      description: Revoke the tokens of the unit or joined node that has this name.
    joined-with:
      type: string
      description: Revoke the join token with this id, and every node that joined with it.
    token-id:
      type: string
      description: Revoke the token with this id, as `list-identities` shows it. Never give the token itself.
    all:
      type: boolean
      default: false
      description: Revoke every token, people's too.
    reissue:
      type: boolean
      default: true
      description: |
        Give the units new tokens, and a Secret a new join token; people never get one. If false,
        a unit gets none, and a node that was named cannot join, until `rotate-tokens` names it.
    reason:
      type: string
      description: Why, for the audit trail.
    dry-run:
      type: boolean
      default: false
      description: Report what would be revoked, and change nothing.
  additionalProperties: false

list-keys:
  description: |
    List the keys that Muster has made, with what each rotation waits for, but never
    a key itself. Runs on any unit.
  params:
    format:
      type: string
      default: table
      description: "`table`, `json`, `yaml` or `csv`."
  additionalProperties: false

rotate-keys:
  description: |
    Replace a key while the cluster runs. Every unit trusts the new key, then uses
    it, then drops the old one, and API servers restart in turn where that is needed.
    Runs on the leader.
  params:
    key:
      type: string
      description: The name of a key as `list-keys` shows it, such as `service-account`, `ledger`, `front-proxy` or `encryption`; or `all`.
    now:
      type: boolean
      default: false
      description: Drop the old key as soon as every unit has the new one, whatever still uses it.
    reason:
      type: string
      description: Why, for the audit trail. At most 200 bytes.
    dry-run:
      type: boolean
      default: false
      description: Report what would be rotated and what that affects, and change nothing.
  additionalProperties: false

import-tokens:
  description: |
    Adopt the rows of a static token file, keeping each token's value. Rows that
    cannot be adopted are reported by line and cause. Runs on the leader.
  params:
    path:
      type: string
      description: The path of the CSV file on the unit.
    dry-run:
      type: boolean
      default: false
      description: Report what would be imported, and change nothing.
  required: [path]
  additionalProperties: false

# Nodes that Juju does not manage.
create-join-token:
  description: |
    Make a token with which machines join a pool by themselves, as in an autoscaling
    group. It can claim a free node name in that pool, and do nothing else. The results
    are `token`, `token-id`, `expires`, `server`, `ca` and `cloud-init`, and any reader
    of the model can see them. Runs on the leader.
  params:
    pool:
      type: string
      description: A name of your choice, which the rules of the option `pools` match as they do an application's.
    ttl:
      type: [string, integer]
      description: How long the token works, such as `90d`, or `0` for no end. The default is no end, or with `secret` the pool's `token-ttl`.
    max-nodes:
      type: integer
      description: Let no machine join while the pool has this many nodes.
    name-pattern:
      type: string
      description: A glob that a node's name must fit, such as `web-*`.
    secret:
      type: string
      description: Keep a current token and its user data in this Kubernetes Secret, given as `namespace/name`. It gets a new one at half of `ttl`.
    server:
      type: string
      description: The URL at which the machines reach the API. The default is the one that workers are told.
    reason:
      type: string
      description: Why, for the audit trail.
    dry-run:
      type: boolean
      default: false
      description: Check the parameters, and make no token.
  required: [pool]
  additionalProperties: false

# People.
get-kubeconfig:
  description: |
    Return a kubeconfig with a token of its own in `system:masters`, which can be
    listed and revoked. Anyone who can read the model can read the result. Runs on
    the leader.
  params:
    ttl:
      type: [string, integer]
      description: How long the token works, such as `8h` or `7d`; at least `1m`, or `0` for no end. Without it, for `token-ttl`.
    reason:
      type: string
      description: Why, for the audit trail.
  additionalProperties: false

user-create:
  description: Create a user with a token, and write a kubeconfig for that user on the unit. Runs on the leader.
  params:
    name:
      type: string
      minLength: 1
      description: |
        The user's name: any text of up to 1 KiB, but for the cluster's own names,
        control characters, curly double quotes and a space at either end.
        Pass `--string-args` to `juju run` if YAML would read it as something else.
    groups:
      type: string
      description: The user's groups, separated by commas.
    ttl:
      type: [string, integer]
      description: How long the token works, such as `8h` or `7d`; at least `1m`. Without it, or with `0`, until it is revoked.
    reason:
      type: string
      description: Why, for the audit trail.
  required: [name]
  additionalProperties: false

user-delete:
  description: Revoke a user's tokens and delete that user's kubeconfig. Runs on the leader.
  params:
    name:
      type: string
      minLength: 1
      description: The user's name.
  required: [name]
  additionalProperties: false

user-list:
  description: List the names of all users that hold a token.
  params:
    format:
      type: string
      description: "`table`, `json`, `yaml` or `csv`. Without it, the names on one line."
  additionalProperties: false

# Pools and nodes.
list-pools:
  description: Show each worker application with its units, the `pools` rules that match it, their result, its rights, and the units whose tokens others can read.
  params:
    format:
      type: string
      default: yaml
      description: "`table`, `json`, `yaml` or `csv`."
  additionalProperties: false

prune-nodes:
  description: Delete the Nodes whose unit has left and that are no longer Ready. Runs on the leader.
  params:
    dry-run:
      type: boolean
      default: false
      description: Report which Nodes would be deleted, and change nothing.
  additionalProperties: false

# The cluster.
namespace-list:
  description: List the cluster's namespaces.
  params:
    format:
      type: string
      description: "`table`, `json`, `yaml` or `csv`. Without it, the names on one line."
  additionalProperties: false

namespace-create:
  description: Create a namespace.
  params:
    name:
      type: string
      minLength: 2
      description: The namespace's name.
  required: [name]
  additionalProperties: false

namespace-delete:
  description: Delete a namespace and everything in it.
  params:
    name:
      type: string
      minLength: 2
      description: The namespace's name.
  required: [name]
  additionalProperties: false

apply-manifest:
  description: Apply a Kubernetes manifest. Pass `--string-args` to `juju run`, so that the JSON arrives as text.
  params:
    json:
      type: string
      minLength: 2
      description: The manifest, as JSON.
  required: [json]
  additionalProperties: false

# The machine.
restart:
  description: Restart this unit's API server, controller manager and scheduler.
  params:
    retry:
      type: boolean
      default: false
      description: Instead, try again a change that this unit has undone.
  additionalProperties: false

upgrade:
  description: |
    Move this unit's snaps to the `channel` option, which may be one minor version
    ahead. Units take turns to restart.
  params:
    force:
      type: boolean
      default: false
      description: |
        Accept a channel or a `kubernetes` resource that skips a minor version or is
        an older one. Kubernetes supports neither.
  additionalProperties: false

prepare-rollback:
  description: |
    Get ready for a refresh back to the stock charm: delete the Secrets of revoked
    tokens, end the tokens that have a TTL, restore the stock charm's peer data and
    hand the services back to the snaps. Run it on the leader.
  params:
    cancel:
      type: boolean
      default: false
      description: Stay with Muster after all.
    keep-expiring:
      type: boolean
      default: false
      description: Keep people's tokens that have a TTL. The stock charm ignores it, so they never end.
  additionalProperties: false

cis-benchmark:
  description: Check this unit against the CIS benchmark's control-plane section, with a kube-bench that you supply or name.
  params:
    apply:
      type: string
      default: none
      description: Only `none` is accepted. Put the flags that the report asks for in the `*-extra-args` options.
    config:
      type: string
      description: A folder on the unit with kube-bench's `config.yaml` and benchmarks. By default, the `cfg` beside the program.
    release:
      type: string
      description: |
        The path on the unit of kube-bench or of its release's `.tar.gz`, or that archive's URL followed by `#sha256=CHECKSUM`.
        By default, the `kube-bench` on the unit's `PATH`.
  additionalProperties: false
