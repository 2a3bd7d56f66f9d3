package activemq

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sluicemq/sluice/fsm/access"
)

const anonymousDoesAll = "clients with no login will be refused; give them a user, or start each node with --allow-anonymous, which lets them do anything"

// login is a user as ActiveMQ knows one.
type login struct {
	password Password
	groups   []string
}

// addLogin leaves out a user who cannot be named, and keeps one who only needs another password.
func (in *importer) addLogin(from *element, name, password string, groups []string) {
	if err := access.CheckUserName(name); err != nil {
		from.warn(err.Error())
		return
	}
	var obstacle string
	switch {
	case password == "":
		obstacle = "is empty, or has a placeholder with no value"
	case strings.HasPrefix(password, "ENC(") && strings.HasSuffix(password, ")"):
		obstacle = "is encrypted"
	case len(password) > access.MaxPassword:
		obstacle = fmt.Sprintf("has more than %d bytes", access.MaxPassword)
	}
	if obstacle != "" {
		from.warn(fmt.Sprintf("the password of %q %s; add that user with `sluice user add`", name, obstacle))
		password = ""
	}
	if in.security.logins == nil {
		in.security.logins = map[string]login{}
	}
	in.security.logins[name] = login{Password{&password}, groups}
}

func (in *importer) readSimpleLogins(plugin *element) {
	plugin.ignore("anonymousUser", "anonymousGroup")
	if in.on(plugin, "anonymousAccessAllowed") {
		plugin.attribute("anonymousAccessAllowed").lose(anonymousDoesAll)
	}
	for e := range plugin.child("users").each() {
		if e.used = e.is("authenticationUser"); !e.used {
			continue
		}
		var password string
		if a := e.attribute("password"); a != nil {
			// The error would name the placeholder, which may be a piece of the password.
			password, _, _ = in.expand(a.written)
		}
		groups, _ := in.textOr(e, "groups", "")
		if name, ok := in.textOr(e, "username", ""); ok {
			in.addLogin(e, name, password, splitGroups(groups))
		}
	}
}

func splitGroups(list string) (groups []string) {
	for group := range strings.SplitSeq(list, ",") {
		if group = strings.TrimSpace(group); group != "" {
			groups = append(groups, group)
		}
	}
	return groups
}

const (
	propertiesModule = "org.apache.activemq.jaas.PropertiesLoginModule"
	guestModule      = "org.apache.activemq.jaas.GuestLoginModule"
	usersOption      = "org.apache.activemq.jaas.properties.user"
	groupsOption     = "org.apache.activemq.jaas.properties.group"
)

func (in *importer) readJAASLogins(plugin *element) {
	plugin.ignore("discoverLoginConfig", "sslConfiguration")
	if plugin.is("jaasDualAuthenticationPlugin") {
		plugin.warn(noCertificates)
	}
	realm, ok := in.textOr(plugin, "configuration", "activemq-domain")
	if !ok {
		return
	}
	config, err := in.files.read(in.locate("${java.security.auth.login.config:login.config}"))
	modules := loginModules(string(config), realm)
	switch {
	case err != nil && realm != "karaf": // whose users.properties has another form
		modules = []loginModule{{propertiesModule, map[string]string{usersOption: "users.properties", groupsOption: "groups.properties"}}}
	case len(modules) == 0:
		plugin.lose(fmt.Sprintf("no login.config beside activemq.xml has the entry %.60q; %s", realm, addUsers))
	}
	for _, m := range modules {
		switch m.class {
		case propertiesModule:
			in.readUserFiles(plugin, m.options)
		case guestModule:
			plugin.warn(anonymousDoesAll)
		default:
			plugin.warn(fmt.Sprintf("the users of %.100q are not read; %s", m.class, addUsers))
		}
	}
}

func (in *importer) readUserFiles(plugin *element, options map[string]string) {
	read := func(option, standard string) Properties {
		name := in.locate(filepath.Join(options["baseDir"], cmp.Or(options[option], standard)))
		content, err := in.files.readProperties(name)
		if err != nil {
			plugin.warn(fmt.Sprintf("%.60q was not read: %v", baseName(name), err))
		}
		return content
	}
	passwords, groups := read(usersOption, "user"), map[string][]string{}
	members := read(groupsOption, "group")
	for _, group := range slices.Sorted(maps.Keys(members)) {
		// ActiveMQ does not trim these, so a name with a space before it is in no group.
		for member := range strings.SplitSeq(members[group], ",") {
			if _, isUser := passwords[member]; !isUser && member != "" && passwords != nil {
				plugin.note(fmt.Sprintf("the group %.60q has %.60q, which is not exactly the name of a user", group, member))
			}
			groups[member] = append(groups[member], group)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(passwords)) {
		if passwords[name] == "" { // the name may be a password that slipped onto a line of its own
			plugin.warn("the file of users has a line with no password; " + addUsers)
		} else {
			in.addLogin(plugin, name, passwords[name], groups[name])
		}
	}
}

// loginModule is one line of an entry in JAAS's login.config.
type loginModule struct {
	class   string
	options map[string]string
}

var loginToken = regexp.MustCompile(`(?s)/\*.*?\*/|//[^\r\n]*|"(?:[^"\\]|\\.)*"|[{};]|[^\s{};="]+`)

// loginModules reads `realm { class flag option=value...; ... };`.
func loginModules(config, realm string) (modules []loginModule) {
	var words []string
	inside := false
	for _, token := range loginToken.FindAllString(config, -1) {
		switch {
		case strings.HasPrefix(token, "/*") || strings.HasPrefix(token, "//"):
		case token == "{":
			inside, words = len(words) > 0 && words[len(words)-1] == realm, nil
		case token == ";" || token == "}":
			if inside && len(words) >= 2 {
				m := loginModule{words[0], map[string]string{}}
				for i := 2; i+1 < len(words); i += 2 {
					m.options[words[i]] = words[i+1]
				}
				modules = append(modules, m)
			}
			inside, words = inside && token == ";", nil
		default:
			words = append(words, strings.Trim(token, `"`))
		}
	}
	return modules
}
