package main

import (
	"fmt"
	"strings"

	"github.com/alecthomas/kong"
)

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"One of bash, zsh and fish."`
}

func (*completionCommand) Help() string {
	return `Add a line to your shell's start-up file:

    source <(cairn completion bash)
    source <(cairn completion zsh)
    cairn completion fish | source`
}

const bashCompletion = `_cairn() {
  local words
  case "${COMP_WORDS[1]}" in
%s  esac
  [ "$COMP_CWORD" -eq 1 ] && words="%s"
  COMPREPLY=($(compgen -W "$words" -- "${COMP_WORDS[COMP_CWORD]}"))
}
complete -o default -F _cairn cairn
`

func (c *completionCommand) Run(parser *kong.Context) error {
	var names []string
	var cases, fish strings.Builder
	for _, command := range parser.Model.Children {
		var words []string
		fmt.Fprintf(&fish, "complete -c cairn -f -n __fish_use_subcommand -a %s -d %q\n", command.Name, command.Help)
		for _, flags := range command.AllFlags(true) {
			for _, flag := range flags {
				words = append(words, "--"+flag.Name)
				fmt.Fprintf(&fish, "complete -c cairn -n '__fish_seen_subcommand_from %s' -l %s\n", command.Name, flag.Name)
			}
		}
		for _, child := range command.Children {
			words = append(words, child.Name)
		}
		names = append(names, command.Name)
		fmt.Fprintf(&cases, "    %s) words=%q ;;\n", command.Name, strings.Join(words, " "))
	}
	script := fmt.Sprintf(bashCompletion, cases.String(), strings.Join(names, " "))
	switch c.Shell {
	case "zsh":
		script = "autoload -U +X compinit bashcompinit && compinit && bashcompinit\n" + script
	case "fish":
		script = fish.String()
	}
	_, err := fmt.Print(script)
	return err
}
