package hooktool

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/juju/errors"
)

// SecretInfo describes a secret that this unit manages.
type SecretInfo struct {
	// ID is a URI of the form secret:<id>.
	ID       string
	Revision int
	// Grantees are the tags of those who were granted it, such as unit-vm-0. Early
	// releases of Juju 3 show none.
	Grantees []string
}

// AddSecret makes a secret owned by the application, on the leader.
func (c *Client) AddSecret(label string, content Bag) (uri string, err error) {
	out, err := c.sendSecret("added secret "+label, "secret-add", content, "--owner", "application", "--label", label)
	return strings.TrimSpace(string(out)), err
}

// SetSecret replaces the whole content of a secret. Before Juju 3.6 equal
// content also makes a revision, so compare first. Unless it is given the label
// again, Juju answers the rest of the hook's reads by label with the old content.
func (c *Client) SetSecret(uri, label string, content Bag) error {
	_, err := c.sendSecret("changed "+uri, "secret-set", content, uri, "--label", label)
	return err
}

// PutSecret sets the content of the secret with a label, which it makes if need
// be. Juju commits secrets before databags, so one can exist that nothing names.
func (c *Client) PutSecret(label string, content Bag) (uri string, err error) {
	info, err := c.SecretInfo(label)
	if errors.Is(err, errors.NotFound) {
		return c.AddSecret(label, content)
	} else if err != nil {
		return "", err
	}
	// A unit in another model needs the long form.
	return "secret://" + c.env.ModelUUID + "/" + SecretID(info.ID), c.SetSecret(info.ID, label, content)
}

// SecretID returns the bare id in either form of a secret's URI.
func SecretID(uri string) string { return uri[strings.LastIndexAny(uri, ":/")+1:] }

// SecretByLabel returns the newest content of a secret and tracks that
// revision. The error is errors.NotFound when no secret has the label.
func (c *Client) SecretByLabel(label string) (Bag, error) {
	var content Bag
	err := c.read(&content, "secret-get", "--refresh", "--label", label)
	return content, err
}

// SecretInfo describes the secret with a label. The error is errors.NotFound
// when this unit manages none.
func (c *Client) SecretInfo(label string) (SecretInfo, error) {
	var byID map[string]struct {
		Revision int `json:"revision"`
		Access   []struct {
			Target string `json:"target"`
		} `json:"access"`
	}
	if err := c.read(&byID, "secret-info-get", "--label", label); err != nil {
		return SecretInfo{}, err
	}
	for id, info := range byID {
		found := SecretInfo{ID: "secret:" + strings.TrimPrefix(id, "secret:"), Revision: info.Revision}
		for _, access := range info.Access {
			found.Grantees = append(found.Grantees, access.Target)
		}
		return found, nil
	}
	return SecretInfo{}, errors.NotFoundf("secret %q", label)
}

// SecretIDs returns the bare ids of the secrets that this unit manages.
func (c *Client) SecretIDs() ([]string, error) {
	var ids []string
	err := c.read(&ids, "secret-ids")
	return ids, err
}

// SecretLabel returns the label of a secret that this unit manages.
func (c *Client) SecretLabel(id string) (string, error) {
	var byID map[string]struct {
		Label string `json:"label"`
	}
	err := c.read(&byID, "secret-info-get", id)
	return byID[id].Label, err
}

// GrantSecret lets one unit of a relation read a secret or, when unit is
// empty, the whole remote application.
func (c *Client) GrantSecret(uri string, id RelationID, unit string) error {
	args := []string{uri, "-r", id.String()}
	if unit != "" {
		args = append(args, "--unit", unit)
	}
	return c.change(fmt.Sprintf("granted %s to %s on %s", uri, cmp.Or(unit, "the application"), id), "secret-grant", args...)
}

// RemoveSecret removes a secret with all its revisions.
func (c *Client) RemoveSecret(uri string) error {
	c.forgetSecrets()
	return c.change("removed "+uri, "secret-remove", uri)
}

// RemoveSecretRevision removes one revision. It refuses revision 0, which Juju
// takes to mean the whole secret.
func (c *Client) RemoveSecretRevision(uri string, revision int) error {
	if revision < 1 {
		return errors.Errorf("cannot remove revision %d of %s: revisions start at 1", revision, uri)
	}
	c.forgetSecrets()
	return c.change(fmt.Sprintf("removed revision %d of %s", revision, uri), "secret-remove", uri, "--revision", strconv.Itoa(revision))
}

// forgetSecrets drops every remembered secret, since one may be known by
// both its label and its URI.
func (c *Client) forgetSecrets() {
	maps.DeleteFunc(c.answers, func(call string, _ []byte) bool { return strings.HasPrefix(call, "secret-") })
}

// sendSecret runs a tool with each value of content in a file of its own. The
// unit agent opens those files, so their paths are absolute.
func (c *Client) sendSecret(what, tool string, content Bag, args ...string) (out []byte, err error) {
	c.forgetSecrets()
	dir, err := c.freshSecretDir()
	if err != nil {
		return nil, errors.Annotate(err, "cannot make a directory for secret content")
	}
	defer func() {
		if removeErr := os.RemoveAll(dir); err == nil {
			err = errors.Annotate(removeErr, "cannot remove secret content from disk")
		}
	}()
	for i, key := range slices.Sorted(maps.Keys(content)) {
		file := filepath.Join(dir, strconv.Itoa(i))
		if err := os.WriteFile(file, []byte(content[key]), 0o600); err != nil {
			return nil, errors.Annotate(err, "cannot write secret content")
		}
		args = append(args, key+"#file="+file)
	}
	if out, err = c.runner.Run(tool, nil, args...); err == nil {
		c.OnChange(what)
	}
	return out, withoutValues(err, content)
}

// freshSecretDir returns an empty private directory. Its name is the same in
// every hook of the unit, so what a killed hook left behind is cleared.
func (c *Client) freshSecretDir() (string, error) {
	name := "secret-content-" + strings.ReplaceAll(c.env.Unit, "/", "-")
	dir, err := filepath.Abs(filepath.Join(c.scratchDir, name))
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return "", err
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	return dir, os.Mkdir(dir, 0o700)
}
