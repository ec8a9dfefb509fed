package allow

import "slices"

// Hosts are those that a person or a host program has allowed.
type Hosts []Host

// ParseHosts is [ParseHost] for each.
func ParseHosts(written []string) (Hosts, error) {
	var hosts Hosts
	for _, one := range written {
		host, err := ParseHost(one)
		if err != nil {
			return nil, err
		}
		hosts = append(hosts, host)
	}
	return hosts, nil
}

// Cover reports whether one of the hosts allows all that a written one does.
func (hosts Hosts) Cover(written string) bool {
	other, err := ParseHost(written)
	return err == nil && slices.ContainsFunc(hosts, func(h Host) bool {
		sameName := h.Name == other.Name && h.Wildcard == other.Wildcard
		widerName := h.Wildcard && h.HasName(other.Name)
		samePort := h.Port == other.Port || h.HasPort(other.Port)
		return (sameName || widerName) && samePort
	})
}
