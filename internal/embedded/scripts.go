package embedded

import (
	"bufio"
	"bytes"
	"strings"

	"github.com/alicebob/miniredis/v2/server"
	"github.com/redis/go-redis/v9"
)

// scripts maps the SHA of a client's script to that of the one that miniredis
// runs for it; see [splitAssignments].
type scripts map[string]string

// translate changes a request's arguments to name what miniredis runs, and
// reports whether it is a SCRIPT LOAD, whose reply needs changing too.
func (s scripts) translate(command string, args []string) (loads bool) {
	if len(args) < 2 {
		return false
	}
	if command == "SCRIPT" {
		command, args = strings.ToUpper(args[0]), args[1:]
	} else {
		args = args[:1]
	}
	switch command {
	case "EVAL", "EVAL_RO", "LOAD":
		split := splitAssignments(args[0])
		s[sha(args[0])], args[0] = sha(split), split
	case "EVALSHA", "EVALSHA_RO", "EXISTS":
		for i, asked := range args {
			if runs, ok := s[strings.ToLower(asked)]; ok {
				args[i] = runs
			}
		}
	}
	return command == "LOAD"
}

// dispatch runs a request on back.
func (s scripts) dispatch(back *server.Server, peer *server.Peer, request []string) {
	original := request[len(request)-1]
	if !s.translate(request[0], request[1:]) {
		back.Dispatch(peer, request)
		return
	}
	var reply bytes.Buffer
	relay := server.NewPeer(bufio.NewWriter(&reply))
	relay.Ctx = peer.Ctx
	back.Dispatch(relay, request)
	relay.Flush()
	peer.WriteRaw(strings.Replace(reply.String(), s[sha(original)], sha(original), 1))
}

func sha(source string) string { return redis.NewScript(source).Hash() }
