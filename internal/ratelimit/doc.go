// Package ratelimit is what every HTTP front of a quota has in common: the RateLimit header
// fields, the body of a refusal, and the rule for who a request's client is. The HTTP API, Envoy
// and client/middleware all use it, so a caller cannot tell which of them answered. It imports
// nothing of the server.
//
// The fields follow draft-ietf-httpapi-ratelimit-headers as it has stood since revision 08.
// The older RateLimit-Limit, -Remaining and -Reset were turned down: they cannot name the
// quota, and the draft has dropped them.
package ratelimit
