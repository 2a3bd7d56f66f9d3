// Package security tests logins, rights, TLS and the guards against browsers and idle clients,
// over every protocol. Most tests use real processes, since these are set by flags and files.
package security
