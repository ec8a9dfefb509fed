// Package toolname is the one place that knows how a tool is named: SERVER__TOOL for a
// server's tool, and the alias under which a model is offered a name that its API would refuse.
//
// A server's name may itself hold the separator, so a name alone does not say whose tool it is.
// Where the servers are known, ask [Local] about each.
package toolname

import "strings"

const separator = "__"

// Client is the server under which a policy knows an agent client's own tools, as in client__Bash.
const Client = "client"

// WhatAdds says how a workspace comes to have one of the shell's tools. For any other name it returns "".
func WhatAdds(name string) string {
	switch name {
	case "read_shell":
		return "a [shell] table in the config adds it, where there is a sandbox"
	case "shell":
		return `writes = ["${workspace}"] in the config's [shell] table adds it, where there is a sandbox`
	}
	return ""
}

// Join returns the name of a server's tool, or local itself for no server.
func Join(server, local string) string {
	if server == "" {
		return local
	}
	return server + separator + local
}

// All returns the pattern that matches every tool of a server.
func All(server string) string { return Join(server, "*") }

// Local returns a server's own name for a tool, and false if the name can't be one of its tools.
func Local(server, name string) (local string, ok bool) {
	if server == "" {
		return name, true
	}
	rest, ok := strings.CutPrefix(name, server)
	if !ok {
		return "", false
	}
	return strings.CutPrefix(rest, separator)
}

// Under reports whether a name could be that of one of a server's tools.
func Under(server, name string) bool {
	_, ok := Local(server, name)
	return ok
}

// Split guesses the server where none is known: it is what comes before the first
// separator, or "" if there is none.
func Split(name string) (server, local string) {
	server, local, found := strings.Cut(name, separator)
	if !found {
		return "", name
	}
	return server, local
}

// IsRelayed reports whether a name is one under which policy knows a server's prompts or
// resources, as in docs__resources/read.
func IsRelayed(name string) bool {
	return strings.HasSuffix(name, separator+"resources/read") || strings.HasSuffix(name, separator+"prompts/get")
}
