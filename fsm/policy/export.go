package policy

import (
	"bytes"
	"errors"
	"strings"

	"go.yaml.in/yaml/v3"
)

// YAML writes d, which has passed Check, as a file that Parse reads back to the same settings.
func (d *Document) YAML() []byte {
	root := &yaml.Node{Kind: yaml.MappingNode}
	for _, s := range d.settings() {
		path, parent := s.path(), root
		for _, name := range path[:len(path)-1] {
			// Settings come grouped, so a mapping that exists already is the last one.
			if n := len(parent.Content); n == 0 || parent.Content[n-2].Value != name {
				parent.Content = append(parent.Content, nameNode(name), &yaml.Node{Kind: yaml.MappingNode})
			}
			parent = parent.Content[len(parent.Content)-1]
		}
		parent.Content = append(parent.Content, nameNode(path[len(path)-1]), s.node())
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(root), encoder.Close()); err != nil {
		panic("policy: exporting a document that was never checked: " + err.Error())
	}
	return out.Bytes()
}

// path is the keys that lead to p in a file.
func (p Place) path() []string {
	path := []string{p.Section}
	if p.Name != "" {
		path = append(path, p.Name)
	}
	if p.Plan != "" {
		if path = append(path, plansGroup, p.Plan); p.Key == "" {
			return path
		}
	}
	if p.Override != "" {
		path = append(path, overridesGroup, p.Override)
	}
	return append(path, strings.SplitN(p.Key, ".", 2)...) // the name of a header may have dots
}

func (s setting) node() *yaml.Node {
	switch s.kind {
	case queueName.name, headerName.name:
		return nameNode(s.text)
	case emptyKind:
		return &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
	case textKind:
		node := nameNode(s.text)
		if strings.ContainsFunc(s.text, func(r rune) bool { return r <= ' ' || r > '~' }) {
			node.Style = yaml.DoubleQuotedStyle // the one style that keeps any text as it is
		}
		return node
	case nameList.name:
		list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
		for name := range strings.FieldsFuncSeq(s.text, separatesNames) {
			list.Content = append(list.Content, nameNode(name))
		}
		return list
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: s.text}
	}
}

// nameNode stays a string even if it looks like a number, a null or a merge.
func nameNode(name string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: name}
	if strings.ContainsAny(name, "*<>\n") {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}
