package activemq

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"

	"al.essio.dev/pkg/shellescape"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/limits"
)

// Result is what a configuration comes to in Sluice.
type Result struct {
	Policy  *policy.Document `json:"policy"`
	Node    Node             `json:"node"`
	Users   []User           `json:"users,omitempty"`
	Omitted []Omission       `json:"omitted"`
}

// Node is the settings that each node takes for itself. Zero means that the file has none.
type Node struct {
	MemoryLimit *limits.Size `json:"memory_limit,omitempty"`
	// ProducerShare is a percentage of MemoryLimit.
	ProducerShare int64 `json:"producer_share,omitempty"`
	// The ports are given only where they are not the usual ones.
	OpenWirePort int  `json:"openwire_port,omitempty"`
	STOMPPort    int  `json:"stomp_port,omitempty"`
	TLS          bool `json:"tls,omitempty"`
}

func (n Node) command() string {
	words := []string{"sluice serve"}
	if n.MemoryLimit != nil {
		words = append(words, "--memory-limit "+n.MemoryLimit.String())
	}
	if n.ProducerShare > 0 {
		words = append(words, fmt.Sprint("--producer-share ", n.ProducerShare))
	}
	if n.OpenWirePort > 0 {
		words = append(words, fmt.Sprint("--openwire-port ", n.OpenWirePort))
	}
	if n.STOMPPort > 0 {
		words = append(words, fmt.Sprint("--stomp-port ", n.STOMPPort))
	}
	if n.TLS {
		words = append(words, "--tls-cert node.pem --tls-key node.key")
	}
	return strings.Join(words, " ")
}

func (u User) command() string {
	words := []string{"sluice", "user", "add", u.Name}
	for right, patterns := range u.Rights.Granted() {
		words = append(words, "--"+right.String(), strings.Join(patterns, ","))
	}
	return shellescape.QuoteCommand(words)
}

// Losses lists the omissions that would lose or misroute messages or clients.
func (r *Result) Losses() (losses []Omission) {
	for _, o := range r.Omitted {
		if o.Loses {
			losses = append(losses, o)
		}
	}
	return losses
}

// YAML writes a file for `sluice apply`. Comments give the losses before the policy, and all else after it.
func (r *Result) YAML() []byte {
	var losses, harmless, node, users []string
	for _, o := range r.Omitted {
		if o.Loses {
			losses = append(losses, o.String())
		} else {
			harmless = append(harmless, o.String())
		}
	}
	if r.Node != (Node{}) {
		node = []string{r.Node.command()}
	}
	for _, u := range r.Users {
		users = append(users, u.command())
	}
	var out bytes.Buffer
	if comment(&out, "# This policy would lose or misroute messages or clients:\n", losses); len(losses) > 0 {
		out.WriteString("\n")
	}
	out.Write(r.Policy.YAML())
	comment(&out, "\n# Start each node with:\n", node)
	comment(&out, "\n# Add the users with these commands, or with their passwords by `sluice import --add-users`.\n"+
		"# A durable subscriber also needs --consume over CLIENT-ID.NAME.\n", users)
	comment(&out, "\n# Not carried over:\n", harmless)
	return out.Bytes()
}

// comment keeps each line one line, whatever a name in it holds.
func comment(out *bytes.Buffer, heading string, lines []string) {
	if len(lines) > 0 {
		out.WriteString(heading)
	}
	for _, line := range lines {
		fmt.Fprintf(out, "#   %s\n", strings.Map(func(r rune) rune {
			if !unicode.IsPrint(r) {
				return unicode.ReplacementChar
			}
			return r
		}, line))
	}
}
