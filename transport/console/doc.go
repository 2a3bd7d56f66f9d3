// Package console is the web console: pages rendered on the node from [admin.Caller] calls, so
// that logins and rights are the broker's, as on every other protocol.
//
// Every page works without script. The one script fetches the page again and swaps in the parts
// that changed. A single-page application on the JSON API was turned down: it needs a build
// step, and it moves the escaping of users' text from html/template into hand-written code.
package console
