// Package starter holds the policy that a new workspace begins with.
package starter

import _ "embed" // for Policy

// Policy is the text that init writes to .toolgrade/policy.toml.
//
//go:embed policy.toml
var Policy string
