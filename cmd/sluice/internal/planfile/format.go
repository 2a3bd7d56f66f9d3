package planfile

import (
	"strings"

	"github.com/sluicemq/sluice/internal/admin"
)

// Header is the first line of a file that is written.
const Header = "key,plan"

// A reader drops the CR before an LF even within quotes, so it is given one to drop.
var escapes = strings.NewReplacer(`"`, `""`, "\r\n", "\r\r\n")

// Format is the row, without its line end, that reads back as a. A csv.Writer would not quote all that needs it.
func Format(a admin.Assignment) string { return formatCell(a.Key) + "," + formatCell(a.Plan) }

func formatCell(text string) string {
	if text == "key" || text != trim(text) || strings.ContainsAny(text, separators+"\"\r\n\ufffd") || rounded.MatchString(text) {
		return `"` + escapes.Replace(text) + `"`
	}
	return text
}
