// Package auth is logins and rights.
package auth

// Config says who is let in before the cluster has users.
type Config struct {
	// AllowAnonymous lets a client with no user name do anything. Without it that holds only
	// on loopback, with no AdminPassword, while the cluster has no users.
	AllowAnonymous bool
	// AdminPassword is given to a first user, admin, if the cluster has none.
	AdminPassword string
}

// Login says who is connecting.
type Login struct {
	User, Password string
	// Protocol, Remote and ClientName describe the client to operators.
	Protocol, Remote, ClientName string
	// Inspect asks for a session that only looks at the node. It is granted, and lasts, even
	// when there is no leader; its other requests are refused while that is so.
	Inspect bool
}
