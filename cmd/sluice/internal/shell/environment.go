package shell

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sluicemq/sluice/client"
)

const (
	// headerPrefix starts the variable of each header, so that none can set one that means something else.
	headerPrefix = "SLUICE_MESSAGE_HEADER_"
	// maxHeaderBytes keeps the headers' variables well within what any system lets a program start with.
	maxHeaderBytes = 64 << 10
)

// environment is what was inherited, with m's variables in place of any other message's.
func environment(inherited []string, m *client.Message) []string {
	own := append(headerVariables(m.Headers),
		"SLUICE_MESSAGE_ID="+strconv.FormatUint(m.ID, 10),
		"SLUICE_MESSAGE_QUEUE="+m.Queue,
		"SLUICE_MESSAGE_ATTEMPT="+strconv.Itoa(m.Attempt),
		"SLUICE_MESSAGE_HEADERS_FILE=/dev/fd/3")
	if !strings.Contains(m.Key, "\x00") {
		own = append(own, "SLUICE_MESSAGE_KEY="+m.Key)
	}
	return append(slices.DeleteFunc(inherited, func(variable string) bool {
		return strings.HasPrefix(variable, headerPrefix) || strings.HasPrefix(variable, "SLUICE_MESSAGE_KEY=")
	}), own...)
}

// headerVariables leaves out a header that no variable can hold, those that would share a variable,
// and the longest if there is no room for all. So a variable that is set is exact.
func headerVariables(headers map[string]string) (variables []string) {
	values := map[string][]string{}
	for name, value := range headers {
		name = strings.Map(variableRune, name)
		values[name] = append(values[name], value)
	}
	for name, sharing := range values {
		if len(sharing) == 1 && !strings.Contains(sharing[0], "\x00") {
			variables = append(variables, headerPrefix+name+"="+sharing[0])
		}
	}
	slices.SortFunc(variables, func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) })
	room := maxHeaderBytes
	for i, variable := range variables {
		if room -= len(variable); room < 0 {
			return variables[:i]
		}
	}
	return variables
}

func variableRune(r rune) rune {
	switch {
	case 'a' <= r && r <= 'z':
		return r - 'a' + 'A'
	case 'A' <= r && r <= 'Z', '0' <= r && r <= '9':
		return r
	}
	return '_'
}

// exactly is a line of JSON with all of m's headers. JSON has no way to say bytes that are not UTF-8,
// so a header with any has its name and its value in base64.
func exactly(m *client.Message) []byte {
	text, binary := map[string]string{}, map[string][]byte{}
	for name, value := range m.Headers {
		if utf8.ValidString(name) && utf8.ValidString(value) {
			text[name] = value
		} else {
			binary[base64.StdEncoding.EncodeToString([]byte(name))] = []byte(value)
		}
	}
	line, _ := json.Marshal(struct { // maps of strings cannot fail
		Headers       map[string]string `json:"headers"`
		HeadersBase64 map[string][]byte `json:"headers_base64,omitempty"`
	}{text, binary})
	return append(line, '\n')
}
