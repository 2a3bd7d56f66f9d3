package activemq

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Spring and Blueprint can say the same thing in many ways. This file rewrites them all into the short one,
// in which an element is named for its class, and has its settings as attributes and children.

// shortNames has the classes whose element is not named for them.
var shortNames = map[string]string{
	"BrokerService": "broker", "XBeanBrokerService": "broker", "ActiveMQQueue": "queue", "ActiveMQTopic": "topic",
	"DefaultAuthorizationMap": "authorizationMap", "XBeanAuthorizationMap": "authorizationMap", "XBeanAuthorizationEntry": "authorizationEntry",
	"DiscardingDeadLetterStrategy": "discarding", "SubQueueSelectorCacheBrokerPlugin": "virtualSelectorCacheBrokerPlugin",
}

// shorten rewrites what is under e, apart from references.
func shorten(e *element) {
	var kept []*element
	for _, c := range e.children {
		shorten(c)
		switch c.kind() {
		case "description":
		case "list", "set", "array":
			kept = append(kept, c.children...)
		case "property", "constructor-arg", "argument":
			if c = shortenProperty(e, c); c != nil {
				kept = append(kept, c)
			}
		default:
			kept = append(kept, c)
		}
	}
	e.children = kept
	if !e.is("bean") {
		return
	}
	if class := e.literal("class"); strings.HasPrefix(class, "org.apache.activemq.") {
		class = class[strings.LastIndexByte(class, '.')+1:]
		e.name = cmp.Or(shortNames[class], class)
		e.ignore("init-method", "destroy-method")
	}
}

// shortenProperty makes an attribute of a plain value, and returns any other as a child.
func shortenProperty(owner, property *element) *element {
	name := property.literal("name")
	if !property.is("property") {
		name = "physicalName" // only destinations are commonly built from an argument
	}
	switch value, ref := property.attribute("value"), property.literal("ref"); {
	case value != nil:
		owner.set(name, value.written)
	case ref != "":
		owner.set(name, "#"+ref)
	case len(property.children) == 1 && property.children[0].is("value"):
		owner.set(name, string(property.children[0].text))
	default:
		property.name = name
		return property
	}
	return nil
}

// include puts the content of each file that root imports in the place of its <import>.
func (in *importer) include(root *element) error {
	for e := range root.below() {
		if !e.is("import") {
			continue
		}
		location := in.locate(e.literal("resource"))
		name := baseName(location)
		if strings.HasPrefix(name, "jetty") {
			e.omit("each node serves a console of its own")
			continue
		}
		file, err := in.files.read(location)
		if err != nil {
			e.lose(fmt.Sprintf("%.60q may have routes or users, and was not read: %v", name, err))
			continue
		}
		included, err := readXML(name, file)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		shorten(included)
		in.declare(included, &in.files)
		e.name, e.attributes, e.children = "beans", nil, included.children
	}
	return nil
}

// linker puts each bean where it is referred to, and takes it from where it is declared.
type linker struct {
	byID map[string]*element
	// linked is false for an element whose references are still being followed.
	linked   map[*element]bool
	referred map[*element]bool
}

// link follows only the references of brokers, since other beans may refer to a broker.
func link(root *element) {
	l := linker{map[string]*element{}, map[*element]bool{}, map[*element]bool{}}
	containers, brokers := []*element{root}, []*element(nil)
	for e := range root.below() {
		if id := e.literal("id"); id != "" && !e.is("broker") {
			l.byID[id] = e
		}
		if e.isContainer() {
			containers = append(containers, e)
		} else if e.is("broker") {
			brokers = append(brokers, e)
		}
	}
	for _, broker := range brokers {
		l.follow(broker)
	}
	for _, e := range containers {
		e.children = slices.DeleteFunc(e.children, func(c *element) bool { return l.referred[c] })
	}
}

func (l *linker) follow(e *element) {
	if _, begun := l.linked[e]; begun {
		return
	}
	l.linked[e] = false
	e.attributes = slices.DeleteFunc(e.attributes, func(a *attribute) bool {
		id, refers := strings.CutPrefix(strings.TrimSpace(a.written), "#")
		if !refers || !takesBean(a) {
			return false
		}
		ref := &element{part: part{Place: a.Place, name: "ref"}}
		ref.set("bean", id)
		e.children = append(e.children, &element{part: a.part, children: []*element{ref}})
		return true
	})
	for i, c := range e.children {
		if c.is("ref") {
			e.children[i] = l.resolve(c)
		}
		l.follow(e.children[i])
	}
	e.children = slices.DeleteFunc(e.children, func(c *element) bool { return !l.linked[c] }) // a cycle
	l.linked[e] = true
}

// takesBean is false for the settings whose text may well begin with a #.
func takesBean(a *attribute) bool {
	return !strings.HasPrefix(a.written, "#{") && !strings.HasSuffix(a.kind(), "password") &&
		!slices.Contains([]string{"name", "physicalname", "queue", "topic", "username"}, a.kind())
}

func (l *linker) resolve(ref *element) *element {
	bean := l.byID[cmp.Or(ref.literal("bean"), ref.literal("local"), ref.literal("component-id"))]
	if bean == nil || bean.isContainer() {
		return ref
	}
	l.referred[bean] = true
	return bean
}
