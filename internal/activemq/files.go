package activemq

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluicemq/sluice/limits"
)

// maxFiles bounds the files that one configuration names.
const maxFiles = 64

// folder reads the files that a configuration names. It never goes to the network.
type folder struct {
	// dir holds activemq.xml. With none, no file is read.
	dir    string
	opened int
}

var errNoFile = errors.New("there is no such file; put it beside activemq.xml")

// read takes a location as Spring writes it. Files are often copied off the broker's machine, so one that is
// not at its location is looked for beside activemq.xml.
func (f *folder) read(location string) ([]byte, error) {
	for _, scheme := range []string{"file://", "file:", "classpath:", "classpath*:"} {
		location = strings.TrimPrefix(location, scheme)
	}
	if f.dir == "" {
		return nil, errNoFile
	}
	if f.opened++; f.opened > maxFiles {
		return nil, fmt.Errorf("the configuration names more than %d files; join some", maxFiles)
	}
	exact := location
	if !filepath.IsAbs(exact) {
		exact = filepath.Join(f.dir, exact)
	}
	for _, name := range []string{exact, filepath.Join(f.dir, baseName(location))} {
		// Opening a pipe or a device could wait for ever.
		if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
			return readBounded(name)
		}
	}
	return nil, errNoFile
}

func (f *folder) readProperties(location string) (Properties, error) {
	file, err := f.read(location)
	if err != nil {
		return nil, err
	}
	return ParseProperties(file)
}

// baseName leaves out what a URL may have before and after its path, such as a login.
func baseName(location string) string {
	location, _, _ = strings.Cut(location, "?")
	return path.Base(strings.NewReplacer(`\`, "/", ":", "/", "@", "/").Replace(location))
}

func readBounded(name string) ([]byte, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	file, err := io.ReadAll(io.LimitReader(f, MaxFileBytes+1))
	if len(file) > MaxFileBytes {
		return nil, fmt.Errorf("it is larger than %s; keep only what the broker uses", limits.Size(MaxFileBytes))
	}
	return file, err
}

// Properties is the content of a Java properties file.
type Properties map[string]string

var propertiesLine = regexp.MustCompile(`Line (\d+):`)

// ParseProperties reads UTF-8 or else Latin-1, as Java's resource bundles do. It leaves placeholders as they are.
func ParseProperties(file []byte) (Properties, error) {
	file, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	if err != nil {
		return nil, err
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	if !utf8.Valid(file) {
		loader.Encoding = properties.ISO_8859_1
	}
	// The library ends a continued line at the second half of a CRLF.
	read, err := loader.LoadBytes(bytes.ReplaceAll(file, []byte("\r\n"), []byte("\n")))
	if err != nil {
		line := strings.ToLower(propertiesLine.FindString(err.Error())) // the rest may quote a password
		return nil, fmt.Errorf(`%s it is not a Java properties file; write name=value, with each \ doubled`, line)
	}
	return read.Map(), nil
}
