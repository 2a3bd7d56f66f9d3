package openwire

import "context"

// InDoubt counts the broker's prepared XA transactions. It changes none of them.
func (c *Client) InDoubt(ctx context.Context) (int, error) {
	err := c.call(ctx, &transactionInfo{connection: c.connection, step: recoverAll})
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.inDoubt, err
}

func (c *Client) recovered(frame []byte) error {
	var r xidsResponse
	if err := c.decode(frame, &r); err != nil {
		return err
	}
	c.mu.Lock()
	c.inDoubt = len(r.xids)
	c.mu.Unlock()
	return c.answered(frame)
}
