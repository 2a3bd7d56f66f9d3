package activemq

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Omission is a setting that was not carried over, or not exactly. It leaves the value out, which may be a password.
type Omission struct {
	Place
	Setting string `json:"setting"`
	Reason  string `json:"reason"`
	// Loses says that messages or clients would be lost or misrouted.
	Loses bool `json:"loses,omitempty"`
}

func (o Omission) String() string { return fmt.Sprintf("%v: %s: %s", o.Place, o.Setting, o.Reason) }

const (
	ownStore       = "Sluice keeps its own replicated store, in --data"
	unsplit        = "ActiveMQ reads it only with splitSystemUsageForProducersConsumers; see --producer-share"
	ownFigures     = "use the HTTP API and /metrics"
	ownLog         = "see --log-level and `sluice audit`"
	addUsers       = "add users and their rights with `sluice user add`"
	noCertificates = "a node asks for no client certificate; " + addUsers
	oneCluster     = "nodes form one cluster, with --join, and forward to no other broker; move all brokers of the network together"
)

// harmless explains the common omissions, by the name of the element or attribute in lower case.
var harmless = map[string]string{
	"brokername":                       "name each node with --name",
	"datadirectory":                    ownStore,
	"persistenceadapter":               ownStore,
	"persistent":                       ownStore,
	"persistencefactory":               ownStore,
	"sslcontext":                       "give --tls-cert and --tls-key the certificate and key as PEM files",
	"populatejmsxuserid":               "messages get no JMSXUserID; have producers set a property",
	"usejmx":                           ownFigures,
	"managementcontext":                ownFigures,
	"percentofjvmheap":                 "there is no JVM heap; give --memory-limit a size",
	"percentlimit":                     "give a size, with `sluice usage set`",
	"producersystemusageportion":       unsplit,
	"consumersystemusageportion":       unsplit,
	"schedulersupport":                 "scheduled messages need no switch",
	"jobschedulerusage":                "scheduled messages count towards store or temp",
	"cursormemoryhighwatermark":        "a backlog is cached only in memory that nothing else needs",
	"pendingmessagelimitstrategy":      "a slow subscriber's backlog is capped in bytes, with memory_limit under topics",
	"gcinactivedestinations":           "a topic takes no room apart from its subscriptions",
	"expiration":                       "dead letters stay until they are consumed or purged",
	"statisticsbrokerplugin":           "statistics need no plugin",
	"virtualselectorcachebrokerplugin": "selector_aware remembers selectors with no plugin",
	"runtimeconfigurationplugin":       "`sluice apply` takes effect without a restart",
	"loggingbrokerplugin":              ownLog,
	"tracebrokerpathplugin":            ownLog,
	"multicasttracebrokerplugin":       ownLog,
	"udptracebrokerplugin":             ownLog,
	"connectiondotfileplugin":          "see `sluice connection list`",
	"destinationdotfileplugin":         "see `sluice queue list`",
	"destinationsplugin":               "queues survive a restart",
	"timestampingbrokerplugin":         "a message keeps the timestamp and the expiry that its producer gave it",
	"forcepersistencymodebrokerplugin": "non-persistent messages are replicated like the others",
}

// losing is as harmless, for what would lose or misroute messages or clients.
var losing = map[string]string{
	"networkconnector":                    oneCluster,
	"multicastnetworkconnector":           oneCluster,
	"ldapnetworkconnector":                oneCluster,
	"networkconnectoruris":                oneCluster,
	"transportconnectoruris":              "write each as a <transportConnector>, and import again",
	"jmsbridgeconnectors":                 "a node runs no bridge; run it as a client of both brokers",
	"proxyconnectors":                     "a node is no proxy; point those clients at their broker",
	"camelcontext":                        "a node runs no Camel routes; run them as an application of their own",
	"mirroredqueue":                       noMirrors,
	"messageauthorizationpolicy":          "rights go by names, not by messages; keep those messages in queues of their own",
	"messageinterceptorstrategy":          "a node runs no Java; do that in the producers",
	"destinationpathseparatorplugin":      "words are separated by dots; rename the destinations that wildcards must match",
	"jaascertificateauthenticationplugin": noCertificates,
	"cachedldapauthorizationmap":          "LDAP is not read; " + addUsers,
	"shiroplugin":                         "Shiro's realms are not read; " + addUsers,
	"clientidfilterdispatchpolicy":        "every subscriber gets a topic's messages; give each a selector",
	"ldapauthorizationmap":                "LDAP is not read; " + addUsers,
}

// steering has the elements whose children decide where messages go or who gets in, so that an unknown one is a loss.
var steering = []string{
	"plugins", "destinationinterceptors", "virtualdestinationinterceptor", "virtualdestinations", "compositequeue", "compositetopic",
	"destinationpolicy", "policymap", "policyentries", "defaultentry", "transportconnectors", "networkconnectors",
	"redeliveryplugin", "redeliverypolicymap", "redeliverypolicyentries",
	"simpleauthenticationplugin", "users", "authorizationplugin", "map", "authorizationmap", "authorizationentries",
}

// omissions lists what is unused or remarked on below root, in the order of the file. An unused element
// stands for all that is in it.
func omissions(root *element) []Omission {
	r := report{all: []Omission{}, seen: map[*element]bool{}, listed: map[Omission]bool{}}
	r.below(root)
	slices.SortStableFunc(r.all, func(a, b Omission) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return r.all
}

type report struct {
	all    []Omission
	seen   map[*element]bool
	listed map[Omission]bool
}

func (r *report) below(e *element) {
	for _, a := range e.attributes {
		r.add(&a.part, fmt.Sprintf("<%s %s>", e.name, a.name), false)
	}
	for _, c := range e.children {
		if r.seen[c] {
			continue
		}
		r.seen[c] = true
		if r.add(&c.part, "<"+c.name+">", slices.Contains(steering, e.kind())); c.used {
			r.below(c)
		}
	}
}

func (r *report) add(p *part, setting string, steers bool) {
	remarks := p.remarks
	if len(remarks) == 0 && !p.used {
		remarks = []remark{usualRemark(p.kind(), steers)}
	}
	for _, each := range remarks {
		// An entry is read once for each of its names.
		if o := (Omission{p.Place, setting, each.reason, each.loses}); !r.listed[o] {
			r.all, r.listed[o] = append(r.all, o), true
		}
	}
}

func usualRemark(kind string, steers bool) remark {
	switch {
	case harmless[kind] != "":
		return remark{reason: harmless[kind]}
	case losing[kind] != "":
		return remark{losing[kind], true}
	case kind == "ref":
		return remark{"the bean is not in this file; paste it in, or <import> its file", steers}
	case kind == "bean" && steers:
		return remark{"a node runs no Java, and this class may steer messages or clients; do its work elsewhere", true}
	case kind == "bean":
		return remark{reason: "the broker's settings do not use it"}
	case strings.HasPrefix(kind, "advisory"):
		return remark{reason: "advisories need no switch; docs/activemq.md lists those that there are"}
	}
	return remark{"no setting of Sluice matches it", steers}
}
