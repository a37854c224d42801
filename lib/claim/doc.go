// Package claim is the protocol by which a machine that Juju does not manage
// holds a node name. The machine, the daemons and the hooks all speak it. It
// touches nothing.
//
// # Joining
//
// A claim is a cluster-wide JoinedNode, named after the node. The machine writes
// its Spec. The daemons write its Status, under a stamp, and believe nothing else.
//
// The machine mints a kubelet and a proxy token, saves them, and repeats:
//
//  1. Check in (below) with its kubelet token. On success it has joined.
//  2. On 401, POST New(name, spec) to Collection with the join token.
//     201 and 409 both mean "try 1 for a few seconds". 403 is a refusal, whose
//     message gives the cause, and whose Cause ParseRefusal finds. 401 means that
//     the join token is dead. 404, 429, 5xx and no answer mean "try again".
//
// So a lost answer, a reboot and a second run need no case of their own. A new
// claim is pending until a daemon has compared it with all that etcd stored
// before it. One that lost a race is deleted, and the next POST is told why.
// The API server does not cache the 401 of a token that was tried too early.
//
// The join token and the kubelet token can both GET SettingsPath.
//
// # Checking in and renewing
//
// To check in, the machine sends Patch{spec} to Path(name) as a JSON merge patch,
// with its kubelet token. The answer is the Claim. Nothing is stored unless
// something has changed. New addresses in the spec are granted like a new claim.
// If Status.Due is set, the machine renews:
//
//  1. Mint and save two new tokens.
//  2. Check in with their digests, using the old kubelet token. Both pairs now work.
//  3. Wait until a GET of SettingsPath works with the new kubelet token, and then
//     for Spread. Rewrite the token files.
//  4. Check in using the new kubelet token. The old pair ends after the overlap.
//
// Each step can be repeated. A machine whose tokens all get 401 has lost its
// claim, and joins afresh with new tokens.
//
// # Hooks and the daemon
//
// They talk through three files in host.JoinedDir. On every unit, hooks write the
// Policy and the Keys, and read the Copy. While there is no Policy the daemon
// does nothing for joined nodes.
//
// The ledger holds a Roll, which has the last word on who is a member: restored
// etcd data brings back claims, but not their place on the Roll. To revoke, add a
// Mark to Roll.Tombstones. On a full disk, a Member's ID also works in the
// webhook's revocation files.
package claim
