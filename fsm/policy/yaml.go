package policy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sluicemq/sluice/limits"
)

// MaxFileBytes bounds a policy file, both as it is and with its aliases written out.
const MaxFileBytes = 4 << 20

// maxMergeDepth bounds a chain of << keys, which may be a circle. Nothing else nests
// deeper than the document's own shape.
const maxMergeDepth = 8

// readYAML is the root of the one document in file.
func readYAML(file []byte) (*yaml.Node, error) {
	if len(file) > MaxFileBytes {
		return nil, fmt.Errorf("the policy file is larger than %s; cover many queues with one pattern", limits.Size(MaxFileBytes))
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(file)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the policy file is empty; to remove every queue setting, quota and schedule, write {} in it")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, fmt.Errorf("%.200s; the file must be YAML in UTF-8 or UTF-16, with plain spaces (no tabs or no-break spaces), "+
				`no Markdown fence, and quotes around a pattern such as "*.eu" or ">", a template and a cron expression`, strings.TrimPrefix(err.Error(), "yaml: "))
		case isNull(document.Content[0]):
		case root != nil:
			return nil, errorAt(&document, errors.New("a second document begins here; join the two and remove the ---"))
		default:
			root = document.Content[0]
		}
	}
}

func errorAt(node *yaml.Node, err error) error { return fmt.Errorf("line %d: %w", node.Line, err) }

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

func dealias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// exact is the counterpart of fold for users' own names, in which every letter matters.
func exact(name string) string { return name }

// tree walks YAML nodes. The library bounds aliases only when it decodes into values, so
// the walk counts the text that it passes.
type tree struct{ spent int }

func (t *tree) spend(bytes int) error {
	if t.spent += bytes + 1; t.spent > MaxFileBytes {
		return fmt.Errorf("aliases make the policy larger than %s; cover many queues with one pattern", limits.Size(MaxFileBytes))
	}
	return nil
}

// each visits the keys of a mapping, which what names for errors, and then those that it
// merges in with << and does not give itself. Keys are the same if their identity is.
func (t *tree) each(mapping *yaml.Node, what string, identity func(string) string, visit func(key, value *yaml.Node) error) error {
	visited := map[string]bool{}
	return t.flatten(mapping, what, identity, 0, func(key, value *yaml.Node) error {
		if visited[identity(key.Value)] {
			return nil
		}
		visited[identity(key.Value)] = true
		return visit(key, value)
	})
}

func (t *tree) flatten(mapping *yaml.Node, what string, identity func(string) string, depth int, visit func(key, value *yaml.Node) error) error {
	switch err := t.spend(0); {
	case err != nil:
		return errorAt(mapping, err)
	case isNull(mapping):
		return nil
	case mapping.Kind != yaml.MappingNode:
		return errorAt(mapping, fmt.Errorf("%s must hold lines of the form `key: value`, with a space after the colon and no dash in front", what))
	case depth > maxMergeDepth:
		return errorAt(mapping, fmt.Errorf("<< merges more than %d deep, or in a circle; write the keys out", maxMergeDepth))
	}
	var merged []*yaml.Node
	lines := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key, value := dealias(mapping.Content[i]), dealias(mapping.Content[i+1])
		first, repeated := lines[identity(key.Value)]
		lines[identity(key.Value)] = key.Line
		switch err := t.spend(len(key.Value)); {
		case err != nil:
			return errorAt(key, err)
		case key.Kind != yaml.ScalarNode || key.Value == "":
			return errorAt(key, fmt.Errorf("%s has a key that is not a name; write one, in quotes if it has brackets", what))
		case repeated:
			return errorAt(key, fmt.Errorf("%s already has %.60q, on line %d; keep one of the two", what, key.Value, first))
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = value.Content
		case key.ShortTag() == "!!merge":
			merged = []*yaml.Node{value}
		default:
			if err := visit(key, value); err != nil {
				return err
			}
		}
	}
	for _, source := range merged {
		if err := t.flatten(dealias(source), what, identity, depth+1, visit); err != nil {
			return err
		}
	}
	return nil
}
