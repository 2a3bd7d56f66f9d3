package xstream

import (
	"bytes"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
)

func parse(document string) (Element, error) {
	if strings.HasPrefix(document, "<") {
		return ParseXML([]byte(document))
	}
	return ParseJSON([]byte(document))
}

func toBody(document string) ([]byte, error) {
	tree, err := parse(document)
	if err != nil {
		return nil, err
	}
	return tree.Map()
}

func TestAMapComesBackInEitherSpelling(t *testing.T) {
	for _, document := range []string{
		`{"map":""}`,
		`{"map":{"entry":{"string":["a","b"]}}}`,
		`{"map":{"entry":[{"string":["a",12]},{"string":[7,true]},{"string":["c",""]},{"string":["d","007"]},{"string":["e","é\"\r\n"]}]}}`,
		`{"map":{"entry":[{"string":"a","int":-1},{"string":"b","long":9223372036854775807},{"string":"c","boolean":true},` +
			`{"string":"d","double":1.0E21},{"string":"e","float":1.1},{"string":"f","short":3},{"string":"g","byte":-4},` +
			`{"string":"h","char":"é"},{"string":"i","byte-array":"AQID"},{"string":"j","null":""},{"string":"k","double":"NaN"}]}}`,
		`{"map":{"entry":[{"string":"a","list":{"string":["x","y"],"int":1}},{"string":"b","map":{"entry":{"string":"k","list":""}}}]}}`,
	} {
		body, err := toBody(document)
		testkit.Must(t, err)
		tree, err := FromMap(body)
		testkit.Must(t, err)
		testkit.Equal(t, "the JSON", string(tree.JSON()), document)
		if again, err := toBody(string(tree.XML())); err != nil || !bytes.Equal(again, body) {
			t.Errorf("%s was read as %q, %v; want %q", tree.XML(), again, err, body)
		}
	}
}

func TestXMLIsLaidOutAsXStreamsIs(t *testing.T) {
	tree, err := parse(`{"map":[{"entry":[{"string":["a<",""]},{"string":"b","null":""}]}]}`)
	testkit.Must(t, err)
	testkit.Equal(t, "the XML", string(tree.XML()), `<map>
  <entry>
    <string>a&lt;</string>
    <string></string>
  </entry>
  <entry>
    <string>b</string>
    <null/>
  </entry>
</map>`)
}

func TestWhatIsNoMapIsRefusedWithItsReason(t *testing.T) {
	for document, want := range map[string]string{
		`hello`:             "invalid character",
		`{"map":{"entry":`:  "EOF",
		`<map><entry>`:      "EOF",
		`{"a":1,"b":2}`:     "one member",
		`{"order":{"a":1}}`: `begins with "order"`,
		`{"map":"text"}`:    "is no map",
		`{"map":{"a":"b"}}`: "a string and then a value",
		`{"map":[[]]}`:      "array in an array",
		`{"map":{"entry":{"string":"a","byte":300}}}`:                 `"300" is no byte`,
		`<map><entry><string>a</string><java.io.File/></entry></map>`: "cannot hold",

		strings.Repeat("<map>", maxDepth+1):            "elements deep",
		strings.Repeat(`{"map":`, maxDepth+2):          "elements deep",
		`{"map":[` + strings.Repeat("0,", maxElements): "more than 65536 elements",
		"<map>" + strings.Repeat("<a/>", maxElements):  "more than 65536 elements",
	} {
		if _, err := toBody(document); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %q", document, err, want)
		}
	}
}

func FuzzAMapThatWasReadCanBeShown(f *testing.F) {
	f.Add(`{"map":{"entry":[{"string":["a",1]},{"string":"b","list":{"double":1.5}}]}}`)
	f.Add("<map><entry><string>a</string><byte-array>AQID</byte-array></entry></map>")
	f.Fuzz(func(t *testing.T, document string) {
		_, _ = FromMap([]byte(document)) // any body may arrive
		body, err := toBody(document)
		if err != nil || strings.Count(document, "list") > maxDepth/2 {
			return
		}
		tree, err := FromMap(body)
		testkit.Must(t, err)
		if _, err := ParseJSON(tree.JSON()); err != nil {
			t.Fatalf("%s: %v", tree.JSON(), err)
		}
	})
}
