// Package access says what a user may do: six rights, each over a list of name patterns.
//
// Who the user is, and which right a request needs, is the business of package auth. Roles and rules
// that deny were turned down: a list of grants can be read off without working out which wins.
package access
