package activemq

import (
	"cmp"
	"fmt"
	"strings"
)

// Omission is a setting that was not carried over. It leaves the value out, which may be a password.
type Omission struct {
	// Line is where the element begins.
	Line    int    `json:"line"`
	Setting string `json:"setting"`
	Reason  string `json:"reason"`
}

const (
	ownStore = "Sluice keeps its own replicated store, in --data"
	unsplit  = "ActiveMQ reads it only with splitSystemUsageForProducersConsumers; see --producer-share"
	ownUsers = "add users and their rights with `sluice user add`"
)

// reasons explains the common omissions, by the name of the element or attribute in lower case.
var reasons = map[string]string{
	"bean":                         "Spring beans are not read",
	"import":                       "other files are not read; import each by itself",
	"brokername":                   "name each node with --name",
	"datadirectory":                ownStore,
	"persistenceadapter":           ownStore,
	"persistencefactory":           ownStore,
	"transportconnector":           "a node serves OpenWire on 61616 and STOMP on 61613, at the address in --bind",
	"networkconnectors":            "nodes form one cluster, with --join",
	"usejmx":                       "use the HTTP API and /metrics",
	"managementcontext":            "use the HTTP API and /metrics",
	"percentofjvmheap":             "there is no JVM heap; give --memory-limit a size",
	"percentlimit":                 "give a size, with `sluice usage set`",
	"producersystemusageportion":   unsplit,
	"consumersystemusageportion":   unsplit,
	"schedulersupport":             "delayed messages need no switch",
	"jobschedulerusage":            "delayed messages count towards store or temp",
	"prioritizedmessages":          "priorities need no switch",
	"destinations":                 "a queue exists from its first use",
	"cursormemoryhighwatermark":    "a backlog is cached only in memory that nothing else needs",
	"pendingmessagelimitstrategy":  "backlogs are capped in bytes, with store_limit",
	"discarding":                   "Sluice keeps dead letters; purge their queue",
	"discardingdeadletterstrategy": "Sluice keeps dead letters; purge their queue",
	"redeliveryplugin":             "set max_attempts, backoff and max_backoff",
	"simpleauthenticationplugin":   ownUsers,
	"jaasauthenticationplugin":     ownUsers,
	"authorizationplugin":          ownUsers,
}

// omissions lists what is unused below e, in the order of the file. An unused element
// stands for all that is in it.
func omissions(e *element) []Omission {
	all := []Omission{}
	for _, a := range e.attributes {
		if !a.used {
			all = append(all, a.omission(fmt.Sprintf("<%s %s>", e.name, a.name)))
		}
	}
	for _, c := range e.children {
		if c.used || c.is("plugins") || c.is("transportConnectors") {
			all = append(all, omissions(c)...)
		} else {
			all = append(all, c.omission("<"+c.name+">"))
		}
	}
	return all
}

func (p *part) omission(setting string) Omission {
	return Omission{p.line, setting, cmp.Or(p.reason, reasons[strings.ToLower(p.name)], "no setting of Sluice matches it")}
}
