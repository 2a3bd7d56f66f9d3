package activemq

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const usualOpenWirePort, usualSTOMPPort = 61616, 61613

// connectors is what the <transportConnector> elements have asked for so far.
type connectors struct {
	// The ports are 0 until one is asked for.
	openWire, stomp int
	first           *element
}

var connectorPort = regexp.MustCompile(`^[^?]*:(\d{1,5})/?(\?|$)`)

func (in *importer) readConnector(e *element) {
	e.ignore("name")
	uri := in.locate(e.literal("uri"))
	scheme, _, _ := strings.Cut(strings.ToLower(uri), ":")
	layers := strings.Split(scheme, "+")
	taken, flag, usual := &in.connectors.openWire, &in.node.OpenWirePort, usualOpenWirePort
	switch layers[0] {
	case "tcp", "nio", "ssl":
	case "auto":
		e.warn("its port will speak only OpenWire; give clients of STOMP that of --stomp-port")
	case "stomp":
		taken, flag, usual = &in.connectors.stomp, &in.node.STOMPPort, usualSTOMPPort
	case "amqp", "mqtt", "ws", "wss", "http", "https", "vm", "udp":
		e.lose(fmt.Sprintf("clients of %s:// cannot connect; move them to OpenWire or STOMP, or remove the connector if it has none", layers[0]))
		return
	default:
		e.lose("its uri names no known protocol, or has a placeholder with no value; a node serves OpenWire and STOMP")
		return
	}
	port := usual
	if found := connectorPort.FindStringSubmatch(uri); found != nil {
		port, _ = strconv.Atoi(found[1])
		port = cmp.Or(port, usual) // 0 is any
	} else {
		e.note(fmt.Sprintf("its port is not given, or is a placeholder with no value, so it is taken for %d", usual))
	}
	tls := slices.Contains(layers, "ssl")
	switch first := in.connectors.first; {
	case first != nil && tls != in.node.TLS:
		e.lose(fmt.Sprintf("a node has TLS on all its ports or on none, and follows the connector of %v; move these clients to that", first.Place))
		return
	case *taken != 0 && *taken != port:
		e.lose(fmt.Sprintf("a node has one port for each protocol; move these clients to %d", *taken))
		return
	}
	*taken, in.node.TLS, in.connectors.first = port, tls, cmp.Or(in.connectors.first, e)
	if port != usual {
		*flag = port
	}
	_, query, _ := strings.Cut(uri, "?")
	if options, _ := url.ParseQuery(query); cmp.Or(options.Get("needClientAuth"), options.Get("transport.needClientAuth")) == "true" {
		e.warn("a node asks for no client certificate; give these clients passwords, with `sluice user add`")
	}
	e.attribute("uri").note("its host and options are not read; see --bind, --max-connections and --max-message")
}
