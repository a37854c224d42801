package hooktool

// MaxStateValue is Juju's limit on one value of a unit's state, in bytes.
const MaxStateValue = 64 << 10

// State returns a value that the controller keeps for this unit, as the hook
// found it, or "".
func (c *Client) State(key string) (string, error) {
	var value string
	err := c.read(&value, "state-get", key)
	return value, err
}

// SetState changes what State returns in later hooks, unless it is the same.
func (c *Client) SetState(key, value string) error {
	if old, err := c.State(key); err != nil || old == value {
		return err
	}
	document, err := encodeBag(Bag{key: value})
	if err == nil {
		_, err = c.runner.Run("state-set", document, "--file", "-")
	}
	return err
}
