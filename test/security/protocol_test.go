package security

import (
	"bufio"
	"crypto/tls"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"time"

	descriptors "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/transport/wire"
)

const (
	clientPort, httpPort, envoyPort, stompPort, openWirePort = "7400", "7401", "7404", "61613", "61616"

	unauthenticated, denied = "unauthenticated", "permission_denied"
)

// protocols each log in and do one thing: publish to the queue edge.api, or acquire the quota of
// that name. They return the code of the refusal, if there is one.
var protocols = map[string]func(door, login) string{
	"client": func(d door, l login) string {
		c, err := d.dial(l)
		if err == nil {
			_, err = c.Publish(d.patient(), "edge.api", nil)
		}
		return codeOf(err)
	},
	"http": func(d door, l login) string {
		return statusCode(d.http(l, "POST /v1/queues/edge.api/messages", ""), http.StatusCreated)
	},
	"console": func(d door, l login) string {
		got := d.http(l, "POST /console/queue/send", "name=edge.api&body=x", "Content-Type", "application/x-www-form-urlencoded")
		return statusCode(got, http.StatusSeeOther)
	},
	"envoy": askEnvoyService,
	"stomp": func(d door, l login) string {
		s, refused := d.stomp(l)
		if refused != "" {
			return refused
		}
		return s.do("SEND", "destination:/queue/edge.api")
	},
	"openwire": func(d door, l login) string {
		o, refused := d.openWire(l)
		if refused != "" {
			return refused
		}
		return o.send("edge.api")
	},
}

func statusCode(got answer, success int) string {
	switch {
	case got.status == success:
		return ""
	case got.status == http.StatusUnauthorized && strings.HasPrefix(got.header.Get("WWW-Authenticate"), "Basic "):
		return unauthenticated
	case got.status == http.StatusForbidden:
		return denied
	}
	return fmt.Sprint(got.status, got.body)
}

// codeIn finds the code in the text of a refusal.
func codeIn(text string) string {
	if code := regexp.MustCompile(unauthenticated + "|" + denied).FindString(text); code != "" {
		return code
	}
	return text
}

func askEnvoyService(d door, l login) string {
	transport := insecure.NewCredentials()
	if d.tls != nil {
		transport = credentials.NewTLS(d.tls)
	}
	conn, err := grpc.NewClient(net.JoinHostPort(d.node.IP, envoyPort), grpc.WithTransportCredentials(transport), grpc.WithNoProxy())
	testkit.Must(d.T, err)
	defer conn.Close()
	ctx := metadata.AppendToOutgoingContext(d.patient(), "authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(l.user+":"+l.password)))
	_, err = rls.NewRateLimitServiceClient(conn).ShouldRateLimit(ctx, &rls.RateLimitRequest{
		Domain:      "edge",
		Descriptors: []*descriptors.RateLimitDescriptor{{Entries: []*descriptors.RateLimitDescriptor_Entry{{Key: "api", Value: "k"}}}},
	})
	return codeIn(codeOf(err))
}

func (d door) socket(port string) net.Conn {
	d.Helper()
	conn, err := net.Dial("tcp", net.JoinHostPort(d.node.IP, port))
	testkit.Must(d.T, err)
	if d.tls != nil {
		conn = tls.Client(conn, d.tls)
	}
	d.Cleanup(func() { conn.Close() })
	testkit.Must(d.T, conn.SetDeadline(time.Now().Add(testkit.Patience)))
	return conn
}

// greet logs in on the client port, without the Go client.
func (d door) greet(l login) net.Conn {
	conn := d.socket(clientPort)
	d.exchange(conn, &wire.Hello{Version: wire.Version, User: l.user, Password: l.password, Heartbeat: time.Minute}, wire.OpWelcome)
	return conn
}

func (d door) exchange(conn net.Conn, frame wire.Frame, want wire.Op) {
	d.Helper()
	out := wire.NewBuffer()
	defer out.Free()
	out.Add(frame)
	testkit.Must(d.T, conn.SetDeadline(time.Now().Add(testkit.Patience)))
	_, err := conn.Write(out.Bytes())
	testkit.Must(d.T, err)
	in := wire.NewReader(conn)
	_, err = in.Next()
	testkit.Must(d.T, err)
	if op, err := in.Load(); err != nil || op != want {
		d.Fatalf("got %q and %v, want %q", op, err, want)
	}
}

type stompClient struct {
	net.Conn
	in *bufio.Reader
}

func (d door) stomp(l login, headers ...string) (s stompClient, refused string) {
	conn := d.socket(stompPort)
	s = stompClient{conn, bufio.NewReader(conn)}
	return s, s.do("CONNECT", append(headers, "accept-version:1.2", "login:"+l.user, "passcode:"+l.password)...)
}

func (s stompClient) do(command string, headers ...string) (refused string) {
	fmt.Fprintf(s, "%s\n%s\nreceipt:1\n\n\x00", command, strings.Join(headers, "\n"))
	return s.next()
}

func (s stompClient) next() (refused string) {
	frame, err := s.in.ReadString(0)
	if frame = strings.TrimSpace(frame); strings.HasPrefix(frame, "CONNECTED") || strings.HasPrefix(frame, "RECEIPT") {
		return ""
	}
	return codeIn(fmt.Sprint(frame, err))
}

// openWireClient writes version 12's loose encoding by hand.
type openWireClient struct{ net.Conn }

const (
	// wantsAnswer is a command's number, and the flag that asks for a response.
	wantsAnswer = "\x00\x00\x00\x01\x01"
	producerID  = "\x01\x7b\x01\x00\x04ID:c" + "\x00\x00\x00\x00\x00\x00\x00\x01" + "\x00\x00\x00\x00\x00\x00\x00\x01"
)

func javaText(s string) string {
	return string(binary.BigEndian.AppendUint16([]byte{1}, uint16(len(s)))) + s
}

// zeros stands for fields that are null, false or 0.
func zeros(n int) string { return strings.Repeat("\x00", n) }

func (d door) openWire(l login) (o openWireClient, refused string) {
	o = openWireClient{d.socket(openWirePort)}
	o.write("\x01ActiveMQ\x00\x00\x00\x0c\x00")
	o.write("\x03" + wantsAnswer + "\x01\x78" + javaText("ID:c") + zeros(1) + javaText(l.password) + javaText(l.user) + zeros(8))
	return o, o.next()
}

func (o openWireClient) send(queue string) (refused string) {
	messageID := "\x01\x6e" + zeros(1) + producerID + zeros(7) + "\x01" + zeros(8)
	o.write("\x17" + wantsAnswer + producerID + "\x01\x64" + javaText(queue) + zeros(2) + messageID + zeros(100))
	return o.next()
}

func (o openWireClient) write(frame string) {
	_, _ = o.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...)) // next reports a failure
}

// next skips to a response or an error.
func (o openWireClient) next() (refused string) {
	const connectionError, response, exceptionResponse = 16, 30, 31
	for {
		var length uint32
		err := binary.Read(o, binary.BigEndian, &length)
		frame := make([]byte, length)
		if err == nil {
			_, err = io.ReadFull(o, frame)
		}
		switch {
		case err != nil:
			return err.Error()
		case frame[0] == response:
			return ""
		case frame[0] == exceptionResponse || frame[0] == connectionError:
			return codeIn(string(frame))
		}
	}
}

// everywhere requires the same code from every protocol.
func (d door) everywhere(l login, want string) {
	d.Helper()
	for name, try := range protocols {
		if got := try(d, l); got != want {
			d.Errorf("%s as %q: got %q, want %q", name, l.user, got, want)
		}
	}
}
