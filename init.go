package toolgrade

import (
	"errors"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/editor"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// Init does what `toolgrade init` does, and shows nothing. It writes what is missing
// of dir/.toolgrade, makes approver the first approver of the state folder home ("" for
// the default), and records the servers in the config as ones that may be started.
//
// Call it only for a workspace that a person has seen: its config, its policy, its scripts and
// its servers' code count as shown from then on.
func Init(dir, home string, approver ssh.PublicKey) error {
	if approver == nil {
		return errors.New("the approver's key is nil")
	}
	places, err := workspace.Locate(dir, home)
	if err != nil {
		return err
	}
	places = places.Alone()
	draft, err := places.Draft()
	if err != nil {
		return err
	}
	if err := ledger.AddRoot(places.State.Dir(), approver); err != nil {
		return err
	}
	policy, err := places.ReadPolicy()
	if err != nil {
		return err
	}
	clients.Supply(draft.Config.Servers, places, "") // a listing reports an entry that is missing
	if _, err := draft.Save(engine.TakeInventory(places, draft.Config).Code, policy); err != nil {
		return err
	}
	_, err = editor.Write(places, editor.Due(places, draft.Text, policy))
	return err
}
