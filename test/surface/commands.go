package surface

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/test/proc"
)

var (
	flagLine    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)(?: (\S+))?  `)
	commandLine = regexp.MustCompile(`(?m)^  ([a-z][\w-]*) +[A-Z]`)
)

// addCommands reads the help page of a command, and of those below it. A flag that takes a value
// is listed as --name=, and again with each of its choices.
func (s Surface) addCommands(t *testing.T, binary string, command ...string) {
	page := proc.Command{Program: binary, Args: append(slices.Clone(command), "--help")}.Output(t)
	_, page, _ = strings.Cut(page, "Usage:")
	heading := strings.Join(append([]string{"command sluice"}, command...), " ")
	for _, match := range flagLine.FindAllStringSubmatch(page, -1) {
		short, long, value := match[1], match[2], match[3]
		if short != "" {
			s.add(heading, short)
		}
		if value == "" {
			s.add(heading, long)
			continue
		}
		s.add(heading, long+"=")
		if strings.Contains(value, "|") {
			for choice := range strings.SplitSeq(value, "|") {
				s.add(heading, long+"="+choice)
			}
		}
	}
	for _, match := range commandLine.FindAllStringSubmatch(page, -1) {
		if name := match[1]; name != "sluice" && name != "help" {
			s.addCommands(t, binary, append(slices.Clone(command), name)...)
		}
	}
}

// addServeVariables lists the variable of each flag of serve, unless a bad value that is refused
// in the flag passes unseen in the variable. No node starts, as it has nowhere to keep its data.
func (s Surface) addServeVariables(t *testing.T, binary string) {
	const bad = "/dev/null/bad"
	nowhere := []string{"--data=/dev/null/data", "--bind=" + proc.FreshIP(t)}
	for _, name := range s["command sluice serve"] {
		flag, takesValue := strings.CutSuffix(name, "=")
		if !strings.HasPrefix(flag, "--") || flag == "--help" || !takesValue && strings.Contains(flag, "=") {
			continue
		}
		others := slices.DeleteFunc(slices.Clone(nowhere), func(arg string) bool { return strings.HasPrefix(arg, flag+"=") })
		refuses := func(args, env []string) bool {
			serve := proc.Command{Program: binary, Args: slices.Concat([]string{"serve"}, others, args), Env: env}
			return strings.Contains(serve.Run(t).Stderr, bad)
		}
		variable := "SLUICE_" + strings.ToUpper(strings.ReplaceAll(flag[2:], "-", "_"))
		if refuses(nil, []string{variable + "=" + bad}) || !refuses([]string{flag + "=" + bad}, nil) {
			s.add("variables of serve", variable)
		}
	}
}
