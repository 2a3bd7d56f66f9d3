package node

import (
	"net/http"
	"os"

	"github.com/sluicemq/sluice/transport/console"
	sluicehttp "github.com/sluicemq/sluice/transport/http"
)

// web is all that the HTTP port serves.
func (n *Node) web() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", n.api)
	pages := console.New(n.core.Admin)
	mux.Handle("/{$}", pages)
	mux.Handle(console.Path, pages)
	if n.pprof {
		mux.Handle(sluicehttp.ProfilePath, sluicehttp.NewProfiler(n.core.Admin))
	}
	return sluicehttp.GuardHost(mux, n.hosts)
}

// hostNames lists what the node may be called in a request to its HTTP port.
func hostNames(config *Config, cert *certificate) []string {
	machine, _ := os.Hostname() // it is only one more name
	names := append([]string{machine, config.Cluster.Name, config.Cluster.Advertise}, config.Hosts...)
	if cert != nil {
		names = append(names, cert.pair.Load().Leaf.DNSNames...)
	}
	return names
}
