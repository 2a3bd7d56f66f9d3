package stomp

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	"github.com/sluicemq/sluice/transport/internal/xstream"
)

const (
	transformationHeader = "transformation"
	// failureHeader says why a body is as it came. As in ActiveMQ, the message goes on all the same.
	failureHeader = "transformation-error"
)

// A compressed map is inflated for each delivery, outside the memory that was reserved for it. So it may
// grow to smallMap bytes, or else maxInflation times.
const (
	smallMap     = 64 << 10
	maxInflation = 32
)

var errObject = errors.New("this broker neither builds nor reads Java objects; send a MapMessage, text or bytes")

// transformation names a text form for the bodies that STOMP has none for.
type transformation string

const (
	jmsByte      transformation = "jms-byte"
	jmsJSON      transformation = "jms-json"
	jmsXML       transformation = "jms-xml"
	mapJSON      transformation = "jms-map-json"
	mapXML       transformation = "jms-map-xml"
	objectJSON   transformation = "jms-object-json"
	objectXML    transformation = "jms-object-xml"
	advisoryJSON transformation = "jms-advisory-json"
	advisoryXML  transformation = "jms-advisory-xml"
)

func (t transformation) known() bool {
	return slices.Contains([]transformation{jmsByte, jmsJSON, jmsXML, mapJSON, mapXML, objectJSON, objectXML, advisoryJSON, advisoryXML}, t)
}

// read turns the body of a SEND into the message that it describes. A name that is not known is the
// application's own header.
func (t transformation) read(m *jmsmodel.Message) {
	if !t.known() || t == jmsByte {
		return
	}
	body, err := t.parse(m.Body)
	if err == nil {
		m.Form, m.Body = jmsmodel.Map, body
		return
	}
	m.Properties = slices.DeleteFunc(m.Properties, func(p javaio.Entry) bool { return p.Name == failureHeader })
	m.Properties = append(m.Properties, javaio.Entry{Name: failureHeader, Value: javaio.Text(t.failure(err))})
}

func (t transformation) parse(document []byte) (body []byte, err error) {
	var tree xstream.Element
	switch t {
	case mapJSON:
		tree, err = xstream.ParseJSON(document)
	case mapXML:
		tree, err = xstream.ParseXML(document)
	case objectJSON, objectXML:
		err = errObject
	default:
		err = fmt.Errorf("that is for SUBSCRIBE; send with %s or %s", mapJSON, mapXML)
	}
	if err != nil {
		return nil, err
	}
	return tree.Map()
}

func (t transformation) failure(err error) string {
	return fmt.Sprintf("%s was not applied: %.200s", t, err)
}

// write gives a MESSAGE its body, for a subscription that asked for t or for nothing.
func (t transformation) write(f *frame, m *jmsmodel.Message) {
	advisory := m.Form == jmsmodel.Empty && m.Type == jmsmodel.AdvisoryType
	if advisory {
		t = cmp.Or(t, advisoryJSON)
	} else if m.Form == jmsmodel.Map && m.Type == jmsmodel.AdvisoryType { // such as statistics
		t = cmp.Or(t, mapXML)
	}
	var err error
	switch {
	case m.Form == jmsmodel.Bytes:
		f.body = m.Body
		return
	case m.Form == jmsmodel.Text:
		f.body = m.Body
	case t == "":
	case advisory:
		t = t.narrowed(advisoryJSON, advisoryXML)
		f.body = t.spell(xstream.FromAdvice(m.Advice))
	case m.Form == jmsmodel.Map:
		t = t.narrowed(mapJSON, mapXML)
		f.body, err = t.writeMap(m)
	case m.Form == jmsmodel.Object:
		t, err = t.narrowed(objectJSON, objectXML), errObject
	}
	f.add(transformationHeader, string(t))
	if err != nil { // an automatic ack must not lose what could not be shown
		f.body = m.Body
		f.add(failureHeader, t.failure(err))
	}
}

// narrowed is the name that a MESSAGE carries when the subscription left the kind of body open.
func (t transformation) narrowed(json, xml transformation) transformation {
	return cmp.Or(map[transformation]transformation{jmsJSON: json, jmsXML: xml}[t], t)
}

func (t transformation) spell(tree xstream.Element) []byte {
	if strings.HasSuffix(string(t), "json") {
		return tree.JSON()
	}
	return tree.XML()
}

func (t transformation) writeMap(m *jmsmodel.Message) (_ []byte, err error) {
	body := m.Body
	if m.Compressed && len(body) > 0 {
		if body, err = inflate(body); err != nil {
			return nil, err
		}
	}
	tree, err := xstream.FromMap(body)
	if err != nil {
		return nil, err
	}
	return t.spell(tree), nil
}

func inflate(deflated []byte) ([]byte, error) {
	inflater, err := zlib.NewReader(bytes.NewReader(deflated))
	if err != nil {
		return nil, err
	}
	most := max(smallMap, maxInflation*len(deflated))
	body, err := io.ReadAll(io.LimitReader(inflater, int64(most)+1))
	if len(body) > most {
		return nil, fmt.Errorf("the map inflates to more than %d bytes; send it uncompressed", most)
	}
	return body, err
}
