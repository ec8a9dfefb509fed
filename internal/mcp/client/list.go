package client

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/mcp/wire"
)

// noTTL is the time to live of a list that gives none.
const noTTL time.Duration = -1

// pages are the whole of a list.
type pages struct {
	items [][]byte
	ttl   time.Duration // the least of any page
}

// List returns the items under key on every page of a list.
func (s *Session) List(ctx context.Context, method, key string) ([][]byte, error) {
	found, err := s.list(ctx, method, key)
	return found.items, err
}

// list ends at a cursor that it has seen, and leaves out a page that repeats.
func (s *Session) list(ctx context.Context, method, key string) (pages, error) {
	ctx, cancel := context.WithTimeout(ctx, s.client.Patience)
	defer cancel()
	none := pages{ttl: noTTL}
	all := none
	size := 0
	cursors := map[string]bool{}
	earlier := map[[sha256.Size]byte]bool{}
	for cursor := json.RawMessage(nil); ; {
		page, err := s.page(ctx, method, cursor)
		// Some servers write "" for no cursor, and then refuse it.
		if _, refused := errors.AsType[*wire.Error](err); refused && string(cursor) == `""` {
			return all, nil
		}
		if err != nil {
			return none, err
		}
		items, err := rawjson.Items(page.Get(key))
		if err != nil {
			return none, fmt.Errorf("%s is not an array", key)
		}
		if sum := sha256.Sum256(page.Get(key)); !earlier[sum] {
			earlier[sum] = true
			all.items = append(all.items, items...)
		}
		ttl := timeToLive(page)
		shorter := ttl != noTTL && ttl < all.ttl
		if all.ttl == noTTL || shorter {
			all.ttl = ttl
		}
		cursor = page.Get("nextCursor")
		size += len(page.Get(key)) + len(cursor)
		switch {
		case size > limit.Message:
			return none, limit.TooLarge("the list", limit.Message)
		case len(all.items) > limit.ToolsPerServer || len(cursors) > limit.ToolsPerServer:
			return none, fmt.Errorf("it has more than the limit of %d %s, or pages", limit.ToolsPerServer, key)
		case cursor == nil || cursors[wire.Key(cursor)]:
			return all, nil
		}
		cursors[wire.Key(cursor)] = true
	}
}

func (s *Session) page(ctx context.Context, method string, cursor json.RawMessage) (rawjson.Object, error) {
	raw, err := s.exchange(ctx, method, rawjson.Object{}.With("cursor", cursor), options{})
	if err != nil {
		return nil, err
	}
	page, err := s.members(raw)
	if page.TextOf("resultType") == "input_required" {
		return nil, s.malformed("it requires input, which a list may not")
	}
	return page, err
}

// timeToLive reads ttlMs, up to a day.
func timeToLive(page rawjson.Object) time.Duration {
	ms, err := strconv.ParseFloat(string(page.Get("ttlMs")), 64)
	if err != nil {
		return noTTL
	}
	const day = 24 * 60 * 60 * 1000
	return time.Duration(min(max(ms, 0), day)) * time.Millisecond
}
