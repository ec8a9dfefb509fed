//go:build linux && (amd64 || arm64)

package confine

import (
	"errors"
	"fmt"
	"os/exec"

	"github.com/toolgrade/toolgrade/internal/confine/egress"
	"github.com/toolgrade/toolgrade/internal/confine/linux"
)

// setNetwork gives the rules the profile's network, and the command what it needs to use it.
func setNetwork(rules *linux.Rules, cmd *exec.Cmd, p Profile, record func(Attempt)) error {
	switch p.Network {
	case NetworkNone:
		rules.Network.Mode = linux.NoNetwork
	case NetworkOpen:
		rules.Network.Mode = linux.OpenNetwork
	case NetworkEgress:
		return setEgress(rules, cmd, p, record)
	default:
		return fmt.Errorf("unknown mode of the network: %d", p.Network)
	}
	return nil
}

// setEgress makes the process's proxy. A proxy holds nothing until its first connection,
// so a start that fails need not close it.
func setEgress(rules *linux.Rules, cmd *exec.Cmd, p Profile, record func(Attempt)) error {
	if p.Scratch == "" {
		return errors.New("egress needs a scratch folder, for the proxy's certificate")
	}
	proxy, err := egress.New(p.Egress, func(r egress.Refusal) {
		record(Attempt{
			Op: r.Op, Target: r.Target, Why: r.Why, Host: r.Host, OnlyNoRead: r.OnlyNoRead,
			EntryHost: r.EntryHost, Request: r.Request, Private: r.Private, Kind: r.Kind, Query: r.Query,
			Secret: r.Secret, Place: r.Place, NotHTTP: r.NotHTTP,
		})
	})
	if err != nil {
		return err
	}
	trust, err := proxy.Trust(p.Scratch, cmd.Environ())
	if err != nil {
		return fmt.Errorf("writing the proxy's certificate: %w", err)
	}
	cmd.Env = append(cmd.Environ(), trust...)
	rules.Network = linux.Network{Mode: linux.EgressNetwork, Proxy: proxy}
	return nil
}
